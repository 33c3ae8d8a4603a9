package systemssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/setting"
)

// streams is the remote.Conn where ssh has no ControlMaster. Each stream is a run of ssh with a login of its own,
// so a loss ends one stream and never the Conn.
type streams struct {
	login        *login
	server       remote.Server
	dialsSockets bool

	life context.Context // its cause is Err
	end  context.CancelCauseFunc
	mu   sync.Mutex // orders additions to work and Close
	work sync.WaitGroup

	received atomic.Int64
}

// ownConnection returns the options of an ssh that shares nothing. DEBUG2 is the level that tells of its channel.
func ownConnection() []string {
	return []string{"ControlMaster=no", "ControlPath=none", "ForwardAgent=no", "LogLevel=DEBUG2"}
}

// startStreams logs in once for nothing but to see that it can be done, and to settle the host key.
func (l *login) startStreams(ctx context.Context) (remote.Conn, error) {
	p, err := l.runTrusting(ctx, run{flags: []string{"-N"}, options: ownConnection()})
	if err != nil {
		return nil, err
	}
	p.stop()
	c := &streams{login: l, server: remote.Identify(p.version), dialsSockets: p.dialsSockets()}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Dial is ssh -W. Like that, it takes no more input once the target has ended its output.
func (c *streams) Dial(ctx context.Context, to remote.Addr) (remote.Stream, error) {
	target := fmt.Sprintf("[%s]:%d", to.Host, to.Port)
	if to.Network == "unix" {
		if !c.dialsSockets {
			return nil, remote.SocketError(c.Hop(), to, "this ssh is older than 9.4, and cannot ask for one", nil)
		}
		target = to.Host
	}
	if isMisread(to) {
		return nil, cannotHandOver(setting.GoWord{Go: "the address", Plain: "the address"}, fmt.Errorf("it would misread %q", to))
	}
	s, err := c.newStream()
	if err != nil {
		return nil, err
	}
	r := run{flags: []string{"-N", "-W", target}}
	if c.login.dialsAreStricter() {
		r.options = []string{"StrictHostKeyChecking=accept-new"}
	}
	err = s.start(ctx, r, "open confirm")
	if err == nil {
		return s, nil
	}
	_ = s.Close()
	if errors.Is(err, errRefused) {
		return nil, c.dialError(to, s.refusal)
	}
	return nil, err
}

// isMisread reports whether ssh would expand something in an address, or take it for another kind.
func isMisread(to remote.Addr) bool {
	if to.Network == "unix" {
		return !strings.Contains(to.Host, "/") || strings.ContainsAny(to.Host, `[]\$:`)
	}
	return strings.ContainsAny(to.Host, `[]\$/`)
}

// dialError reads ssh's words for a refusal, such as "connect failed: Connection refused".
func (c *streams) dialError(to remote.Addr, refusal string) error {
	reason, said, _ := strings.Cut(refusal, ": ")
	switch {
	case reason == "administratively prohibited", reason == "unknown channel type":
		return remote.DeniedError(to, remote.ForwardingSettings, nil)
	case to.Network == "unix":
		return remote.SocketError(c.Hop(), to, said, nil)
	}
	return remote.TargetError(to, said, nil)
}

func (c *streams) OpenSession(context.Context) (remote.Session, error) {
	s, err := c.newStream()
	if err != nil {
		return nil, err
	}
	return session{s}, nil
}

func (c *streams) Listen(context.Context, remote.Addr, remote.Acceptor) (remote.Binding, error) {
	return nil, cannotHandOver(setting.GoWord{Go: "Dialer.Listen", Plain: "listening on the server"}, errNotOnWindows)
}

func (c *streams) Hop() *route.Hop { return c.login.Hop }

func (c *streams) Server() remote.Server { return c.server }

// Ping is nil, since there is no one connection to ask about.
func (*streams) Ping() <-chan struct{} { return nil }

func (c *streams) Traffic() remote.Traffic { return remote.Traffic{Received: c.received.Load()} }

// Abandoned is 0, since an ssh that is given up is stopped.
func (*streams) Abandoned() int { return 0 }

func (c *streams) Done() <-chan struct{} { return c.life.Done() }

func (c *streams) Err() error { return context.Cause(c.life) }

func (c *streams) Close(cause *fault.Error) {
	c.mu.Lock()
	c.end(cause)
	c.mu.Unlock()
	c.work.Wait()
	c.login.close()
	if via := c.login.Via; via != nil {
		via.Close(&fault.Error{Stage: fault.Open, Host: via.Hop().Name, Err: net.ErrClosed})
	}
}
