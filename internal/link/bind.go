package link

import (
	"context"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/shell"
)

var errBindRefused = errors.New("the server refused to listen")

// bind listens on some client, which it keeps in ln.bound, and returns the port.
func (ln *Listener) bind(ctx context.Context) (port int, err error) {
	c, err := ln.link.acquireUntried(ctx, nil, true)
	if err != nil {
		return 0, err
	}
	at := ln.at
	port, err = c.bind(ctx, at, ln)
	if ln.madeSocket && errors.Is(err, errBindRefused) {
		c.removeSocket(ctx, at.host) // the lost connection left it there
		port, err = c.bind(ctx, at, ln)
	}
	if err != nil {
		ln.link.release(c)
		return 0, fault.At(fault.Open, c.hop.Name, err)
	}
	ln.bound, ln.madeSocket = c, at.network == "unix"
	return port, nil
}

// refusesAnyPort tells a policy against at's host from a port that is taken.
func (l *Link) refusesAnyPort(ctx context.Context, at target) bool {
	trial, err := l.Listen(ctx, at.network, net.JoinHostPort(at.host, "0"))
	if err == nil {
		_ = trial.Close()
	}
	return errors.Is(err, errBindRefused)
}

func forwardRequest(at target) (name string, payload []byte) {
	if at.network == "unix" {
		return "streamlocal-forward@openssh.com", ssh.Marshal(text{at.host})
	}
	return "tcpip-forward", ssh.Marshal(struct {
		Host string
		Port uint32
	}{at.host, uint32(at.port)})
}

func (c *client) bind(ctx context.Context, at target, ln *Listener) (port int, err error) {
	if c.restricted != nil {
		return 0, c.restrictedError()
	}
	bound, err := await.Call(ctx, 0, func() (target, error) { return c.requestBind(at, ln) },
		func(late target) { c.unbind(c.link.life, late) })
	if err != nil && ctx.Err() != nil {
		return 0, fmt.Errorf("%w while the server was asked to listen on %s", await.Cause(ctx), at)
	}
	return bound.port, err
}

func (c *client) requestBind(at target, ln *Listener) (target, error) {
	// A connection can arrive before the reply, so a known address is entered first.
	known := at.network == "unix" || at.port != 0
	if known && !c.enter(at, ln) {
		return at, c.bindRefusal(at)
	}
	name, payload := forwardRequest(at)
	granted, reply, err := c.conn.SendRequest(name, true, payload)
	if err != nil || !granted {
		c.strike(at)
		if err != nil {
			return at, c.broke(err)
		}
		return at, c.bindRefusal(at)
	}
	if !known {
		var chosen struct{ Port uint32 }
		if ssh.Unmarshal(reply, &chosen) != nil {
			return at, errors.New("the server did not say which port it listens on")
		}
		at.port = int(chosen.Port)
		c.enter(at, ln)
	}
	return at, nil
}

// bindRefusal claims that policy is the cause only when any port would have done.
func (c *client) bindRefusal(at target) error {
	const policy = "check AllowTcpForwarding, DisableForwarding and PermitListen in its sshd_config, and restrict or permitlisten on the key"
	text, causes := fmt.Sprintf("%v on %s", errBindRefused, at), []error{errBindRefused}
	hint := "sshd gives no reason: the port may be taken or privileged; else " + policy
	switch {
	case at.network == "unix":
		hint = "sshd gives no reason: the path may exist already (see its StreamLocalBindUnlink) or be unwritable; else check AllowStreamLocalForwarding and DisableForwarding"
	case at.port == 0 && (at.host == "localhost" || at.host == "127.0.0.1" || at.host == ""):
		causes, hint = append(causes, fault.ErrForwardingDenied), policy
	}
	return &fault.Error{Err: fault.Worded(text, causes...), Hint: hint}
}

func (c *client) unbind(ctx context.Context, at target) {
	c.strike(at)
	name, payload := forwardRequest(at)
	cancelled, _ := await.Call(ctx, 0, func() (bool, error) {
		_, _, err := c.conn.SendRequest("cancel-"+name, true, payload)
		return err == nil, nil
	}, nil)
	if cancelled && at.network == "unix" {
		c.removeSocket(ctx, at.host)
	}
}

// removeSocket removes a socket that this Link had the server make, since sshd never does.
func (c *client) removeSocket(ctx context.Context, path string) {
	if err := c.tidyUp(ctx, shell.Script(fmt.Sprintf("test -S %s && rm -f -- %[1]s", shell.Quote(path)))); err != nil {
		c.link.log.Warn("a socket is left on the server", "host", c.hop.Name, "path", path, "error", fault.Escape(err.Error()))
	}
}

func (c *client) enter(at target, ln *Listener) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listeners[at] != nil {
		return false
	}
	if c.listeners == nil {
		c.listeners = map[target]*Listener{}
	}
	c.listeners[at] = ln
	return true
}

func (c *client) strike(at target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listeners, at)
}

// listenerAt falls back on the port alone, since some servers name the address that they bound, not the one asked for.
func (c *client) listenerAt(at target) *Listener {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ln := c.listeners[at]; ln != nil || at.network != "tcp" {
		return ln
	}
	for other, ln := range c.listeners {
		if other.network == "tcp" && other.port == at.port {
			return ln
		}
	}
	return nil
}
