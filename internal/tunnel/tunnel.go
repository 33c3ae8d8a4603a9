// Package tunnel joins each connection of a listener to one made on the other side of a Link.
package tunnel

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/link"
	"github.com/sshdial/sshdial/internal/stream"
)

// Connect makes the far connection for one that was accepted. When it cannot, it calls failed before
// the client can notice, closes accepted and returns nil.
type Connect func(ctx context.Context, accepted net.Conn, failed func(error)) net.Conn

// Tunnel is a running forward.
type Tunnel struct {
	link     *link.Link
	listener net.Listener
	connect  Connect
	remote   bool // the server listens, so the accepted conn is the channel

	accepting, open       context.Context
	stopAccepting, cutOff context.CancelFunc
	finished              chan struct{}
	stranded              chan error
	last                  atomic.Pointer[error]
}

// Local logs in, listens on this machine, and starts a Tunnel.
func Local(ctx context.Context, l *link.Link, listen string, connect Connect) (*Tunnel, error) {
	if err := l.Ready(ctx); err != nil {
		return nil, err
	}
	hops, _ := l.Route(ctx) // known since the login
	listener, err := listenLocally(ctx, listen, hops[len(hops)-1].Settings.StreamLocalBindUnlink)
	if err != nil {
		return nil, fault.At(fault.Open, l.Name(), err)
	}
	return (&Tunnel{link: l, listener: listener, connect: connect}).start()
}

// Remote listens on the server and starts a Tunnel.
func Remote(ctx context.Context, l *link.Link, listen string, connect Connect) (*Tunnel, error) {
	network, addr := link.SplitAddress(listen)
	listener, err := l.Listen(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	t := &Tunnel{link: l, listener: listener, connect: connect, remote: true}
	listener.OnHealing = t.note
	return t.start()
}

func (t *Tunnel) start() (*Tunnel, error) {
	t.open, t.cutOff = context.WithCancel(context.Background())
	t.accepting, t.stopAccepting = context.WithCancel(t.open)
	t.finished, t.stranded = make(chan struct{}), make(chan error, 1)
	go t.serve()
	if err := t.link.Own(t); err != nil {
		_ = t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tunnel) serve() {
	defer close(t.finished)
	var relays sync.WaitGroup
	defer relays.Wait()
	fresh := await.Backoff{First: 5 * time.Millisecond, Most: time.Second}
	for pause := fresh; t.accepting.Err() == nil; {
		reconnected := t.link.Reconnected()
		accepted, err := t.listener.Accept()
		switch {
		case err == nil:
			pause = fresh
			relays.Go(func() { t.relay(accepted) })
		case errors.Is(err, net.ErrClosed):
			return
		case t.remote:
			// The login was refused, and trying on would get this address locked out.
			t.note(err)
			select {
			case t.stranded <- err:
			default:
			}
			select {
			case <-reconnected:
			case <-t.accepting.Done():
			}
		default:
			t.note(&fault.Error{Stage: fault.Open, Host: t.link.Name(), Err: err, Hint: "if descriptors have run out, raise the limit (ulimit -n)"})
			await.Sleep(t.accepting, pause.Next())
		}
	}
}

func (t *Tunnel) relay(accepted net.Conn) {
	defer context.AfterFunc(t.open, func() { stream.Reset(accepted) })()
	far := t.connect(t.open, accepted, func(err error) { t.note(fault.At(fault.Open, t.link.Name(), err)) })
	if far == nil {
		return
	}
	t.note(nil)
	defer context.AfterFunc(t.open, func() { stream.Reset(far) })()
	if t.remote {
		stream.Relay(far, accepted, t.note)
	} else {
		stream.Relay(accepted, far, t.note)
	}
}

func (t *Tunnel) note(err error) {
	if t.open.Err() != nil {
		return
	}
	t.last.Store(&err)
	if err != nil {
		t.link.Log().Warn("forward failed", "listen", t.Addr().String(), "error", err.Error())
	}
}

// Addr is where the Tunnel listens.
func (t *Tunnel) Addr() net.Addr { return t.listener.Addr() }

// LastError says why the latest connection failed, if it did.
func (t *Tunnel) LastError() error {
	if err := t.last.Load(); err != nil {
		return *err
	}
	return nil
}

// Stranded gets the reason when a remote Tunnel has given up logging in again by itself.
func (t *Tunnel) Stranded() <-chan error { return t.stranded }

// Shutdown stops accepting and waits for open connections. When ctx ends first, it cuts them.
func (t *Tunnel) Shutdown(ctx context.Context) error {
	t.stopAccepting()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = t.listener.Close() // which waits a while for a server that is silent
		<-t.finished
		_ = t.Close()
	}()
	select {
	case <-closed:
		return nil
	case <-ctx.Done():
		t.cutOff()
		await.Within(await.Grace, closed)
		return ctx.Err()
	}
}

// Close stops accepting and cuts open connections.
func (t *Tunnel) Close() error {
	t.cutOff()
	_ = t.listener.Close()
	<-t.finished
	t.link.Disown(t)
	return nil
}
