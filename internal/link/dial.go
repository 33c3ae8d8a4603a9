package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

const forwardingSettings = "check AllowTcpForwarding, DisableForwarding and PermitOpen in its sshd_config, and restrict, no-port-forwarding or permitopen on the key in authorized_keys"

// errSocketRefused is sshd's one answer to every failure of a Unix socket, when policy is not known to be the cause.
var errSocketRefused = errors.New("the server could not open the socket")

// ErrRestricted is the answer to any forwarding once a changed host key has been let through.
var ErrRestricted = errors.New("nothing is forwarded, even under StrictHostKeyChecking no")

// Dial connects to an address from the server, through a command if it must and may.
func (l *Link) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := l.DialForward(ctx, network, addr)
	if !l.options.CommandFallback || !errors.Is(err, fault.ErrForwardingDenied) && !errors.Is(err, errSocketRefused) {
		return conn, err
	}
	l.log.Debug("forwarding failed: trying a command", "address", addr)
	conn, commandErr := l.dialThrough(ctx, network, addr, []RelayProgram{Socat(), Netcat("nc")}, false)
	if errors.Is(commandErr, errNoRelayProgram) || errors.Is(commandErr, errScriptNotRun) || errors.Is(commandErr, errNoSessions) {
		refusal, reason := fault.At(fault.Open, l.Name(), err), fault.At(fault.Open, "", commandErr)
		refusal.Err, refusal.Hint = fmt.Errorf("%w, and CommandFallback failed: %w", refusal.Err, reason.Err), reason.Hint
		return nil, refusal
	}
	return conn, commandErr
}

// DialForward connects to an address by forwarding alone.
func (l *Link) DialForward(ctx context.Context, network, addr string) (net.Conn, error) {
	to, err := parseTarget(network, addr)
	if err != nil {
		return nil, fault.At(fault.Config, l.Name(), err)
	}
	ctx, cancel := l.scope(ctx)
	defer cancel()
	for retried := false; ; retried = true {
		c, err := l.acquireMain(ctx, false)
		if err != nil {
			return nil, err
		}
		ch, err := c.openTo(ctx, to)
		if err == nil {
			return asNetConn(l.adopt(ch, c, to.unnamed(), to.addr()))
		}
		l.release(c)
		if retried || !errors.Is(err, fault.ErrConnectionLost) {
			l.log.Debug("open failed", "error", err.Error())
			return nil, err
		}
	}
}

// asNetConn keeps a nil *stream.Conn from becoming a non-nil net.Conn.
func asNetConn(conn *stream.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// adopt makes a conn that Close will drain and close. It takes over the caller's hold on c.
func (l *Link) adopt(carrier stream.Carrier, c *client, local, remote net.Addr) (*stream.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil, fault.At(fault.Open, c.hop.Name, errClosed) // the channel goes with its client
	}
	l.work.Add(1)
	var conn *stream.Conn
	conn = stream.New(carrier, local, remote, func() {
		defer l.work.Done()
		l.mu.Lock()
		delete(l.conns, conn)
		l.mu.Unlock()
		c.noteDrop(conn.Backlog())
		l.release(c)
	})
	l.conns[conn] = c
	return conn, nil
}

type tcpChannel struct {
	Host       string
	Port       uint32
	OriginHost string
	OriginPort uint32
}

func (c *client) openTo(ctx context.Context, to target) (*channel, error) {
	if c.restricted != nil {
		return nil, c.restrictedError()
	}
	// sshd reads two reserved fields after a socket's path.
	kind, payload := "direct-streamlocal@openssh.com", ssh.Marshal(struct {
		Path, Reserved string
		AlsoReserved   uint32
	}{Path: to.host})
	if to.network == "tcp" {
		// Some servers insist on an origin. This is the one that ssh -W gives.
		kind, payload = "direct-tcpip", ssh.Marshal(tcpChannel{to.host, uint32(to.port), "127.0.0.1", 65535})
	}
	ch, err := c.open(ctx, kind, payload)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		err = c.explainRefusal(ctx, to, refusal)
	} else if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w while the server was connecting to %s", err, to)
	}
	if err != nil {
		return nil, fault.At(fault.Open, c.hop.Name, err)
	}
	return ch, nil
}

func (c *client) restrictedError() error {
	e := fault.At(fault.HostKey, c.hop.Name, c.restricted)
	e.Err = fmt.Errorf("%w: %w", ErrRestricted, e.Err)
	return e
}

func (c *client) explainRefusal(ctx context.Context, to target, refusal *ssh.OpenChannelError) error {
	said := fault.Clip(refusal.Message, 200)
	denied := refusal.Reason == ssh.Prohibited || refusal.Reason == ssh.UnknownChannelType
	if to.network == "unix" && !denied {
		denied, _ = await.Call(ctx, 0, func() (bool, error) { return c.policyProbe(), nil }, nil)
	}
	switch {
	case denied:
		return &fault.Error{
			Err:  fault.Worded(fmt.Sprintf("%v to %s", fault.ErrForwardingDenied, to), fault.ErrForwardingDenied, refusal),
			Hint: c.forwardingHint() + ", or set Config.CommandFallback to go through socat or nc",
		}
	case to.network == "unix":
		hint := fmt.Sprintf("sshd gives no reason: the socket may be missing or stale, or closed to user %q, or AllowStreamLocalForwarding may be off (sshdial doctor can tell which)", c.hop.Settings.User)
		if strings.HasPrefix(to.host, "~") {
			hint = "the server does not expand ~ in a socket's path: give the whole path"
		}
		return &fault.Error{Err: fault.Worded(fmt.Sprintf("%v %s: %s", errSocketRefused, to, said), errSocketRefused, refusal), Hint: hint}
	}
	return targetFailure(to, said, refusal)
}

func (c *client) forwardingHint() string {
	if c.certificateForbids {
		return "the user's certificate lacks the extension permit-port-forwarding: have it issued with that"
	}
	return forwardingSettings
}

// targetFailure words a failed connect on the server. Only text says why it failed, so this is
// the one place that maps that text to the errors that a local dial gives.
func targetFailure(to target, said string, cause error) *fault.Error {
	causes, hint := []error{cause}, "check the address as the server sees it"
	switch text := strings.ToLower(said); {
	case strings.Contains(text, "refused"):
		causes, hint = append(causes, syscall.ECONNREFUSED), "nothing listens at that address as the server sees it: check the port, and that the service is running"
	case strings.Contains(text, "timed out"):
		causes, hint = append(causes, os.ErrDeadlineExceeded), "check the route and any firewall between the server and that address"
	case strings.Contains(text, "name"), strings.Contains(text, "no such host"):
		hint = "names are looked up on the server: check that it knows this one"
	}
	return &fault.Error{Stage: fault.Open, Err: fault.Worded(fmt.Sprintf("the server could not connect to %s: %s", to, said), causes...), Hint: hint}
}

// forbidsForwarding asks for port 0, where nothing can listen. Every policy that forbids that
// forbids sockets too, and for TCP sshd says when policy is the reason.
func (c *client) forbidsForwarding() bool {
	ctx, cancel := context.WithTimeout(c.link.life, 10*time.Second)
	defer cancel()
	ch, err := c.open(ctx, "direct-tcpip", ssh.Marshal(tcpChannel{"127.0.0.1", 0, "127.0.0.1", 65535}))
	if err == nil {
		_ = ch.Channel.Close()
	}
	refusal, ok := errors.AsType[*ssh.OpenChannelError](err)
	return ok && refusal.Reason == ssh.Prohibited
}
