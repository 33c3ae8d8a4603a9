package libvirtdial

import (
	"context"
	"net"
	"sync"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// A lifetime is what Close ends and waits for: dials, and the conns that no SSH connection owns.
type lifetime struct {
	ctx  context.Context
	stop context.CancelFunc
	mu   sync.Mutex
	work sync.WaitGroup // added to under mu while alive, or from within a dial
}

func newLifetime() *lifetime {
	l := new(lifetime)
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

func closedError() error { return fault.WithMessage("the dialer is closed", net.ErrClosed) }

// enter begins a dial, whose context also ends with the lifetime.
func (l *lifetime) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil, nil, closedError()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	release := l.hold(func() { cancel(await.InternalCause(closedError())) })
	return ctx, func() {
		cancel(nil)
		release()
	}, nil
}

// hold has end call interrupt, and wait until release has been called. Only a dial may call it.
func (l *lifetime) hold(interrupt func()) (release func()) {
	l.work.Add(2)
	stop := context.AfterFunc(l.ctx, func() {
		defer l.work.Done()
		interrupt()
	})
	return sync.OnceFunc(func() {
		if stop() {
			l.work.Done()
		}
		l.work.Done()
	})
}

func (l *lifetime) end() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.work.Wait()
}

// own returns conn as one that end closes.
func (l *lifetime) own(conn net.Conn) net.Conn {
	owned, ready := &ownedConn{Conn: conn}, make(chan struct{})
	owned.release = l.hold(func() {
		<-ready
		_ = owned.Close()
	})
	close(ready)
	return owned
}

type ownedConn struct {
	net.Conn
	release func()
}

func (c *ownedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (c *ownedConn) CloseWrite() error { return closeWrite(c.Conn) }
