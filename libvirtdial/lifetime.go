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
	mu   sync.Mutex     // keeps a dial from beginning while close calls stop
	work sync.WaitGroup // added to under mu while alive, or from within a dial
}

func newLifetime() *lifetime {
	l := new(lifetime)
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

func closedError() error { return fault.WithMessage("the dialer is closed", net.ErrClosed) }

// beginDial begins a dial, whose context also ends with the lifetime.
func (l *lifetime) beginDial(ctx context.Context) (_ context.Context, endDial func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil, nil, closedError()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	release := l.onClose(func() { cancel(await.InternalCause(closedError())) })
	return ctx, func() {
		cancel(nil)
		release()
	}, nil
}

// onClose registers interrupt to be called by close, which then waits for it and for release.
// Only a dial may call onClose, since its own count keeps close from returning meanwhile.
func (l *lifetime) onClose(interrupt func()) (release func()) {
	l.work.Add(2) // one for interrupt, one for release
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

// close interrupts the dials and conns, and waits for them.
func (l *lifetime) close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.work.Wait()
}

// track returns conn as one that is closed with the Dialer.
func (l *lifetime) track(conn net.Conn) net.Conn {
	tracked, ready := &trackedConn{Conn: conn}, make(chan struct{})
	tracked.release = l.onClose(func() {
		<-ready // if the Dialer is closed already, this races with the assignment of release
		_ = tracked.Close()
	})
	close(ready)
	return tracked
}

type trackedConn struct {
	net.Conn
	release func()
}

func (c *trackedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (c *trackedConn) CloseWrite() error { return closeWrite(c.Conn) }
