package transfer

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

// greetingWait is how long a new session gets to show that it speaks our protocol.
const greetingWait = 30 * time.Second

// A wire is the conn of a session. It keeps the first reason for its end, which pkg/sftp would lose.
type wire struct {
	conn  net.Conn
	heard *atomic.Int64

	once  sync.Once
	cause error // set before ended is closed
	ended chan struct{}
}

// start has greet begin a protocol on conn. The session ends with the server's life at the latest.
func (s *server) start(ctx context.Context, conn net.Conn, greet func(*wire) (*session, error)) (*session, error) {
	w := &wire{conn: conn, heard: &s.heard, ended: make(chan struct{})}
	context.AfterFunc(s.life, func() { w.end(net.ErrClosed) })
	defer context.AfterFunc(ctx, func() { w.end(stopped(ctx)) })()
	defer time.AfterFunc(greetingWait, func() { w.end(fault.TimedOut("the session did not answer within 30 s")) }).Stop()

	began := time.Now()
	opened, err := greet(w)
	if err != nil {
		w.end(err)
		return nil, w.cause
	}
	s.noteRoundTrip(time.Since(began))
	opened.wire = w
	return opened, nil
}

func (w *wire) end(cause error) {
	w.once.Do(func() {
		w.cause = cause
		close(w.ended)
		// Every request that matters has had its answer, so the Dialer need not wait to deliver anything, nor warn of it.
		if conn, ok := w.conn.(*stream.Conn); ok {
			conn.Abort()
		} else {
			_ = w.conn.Close()
		}
	})
}

func (w *wire) err() error {
	select {
	case <-w.ended:
		return w.cause
	default:
		return nil
	}
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.conn.Read(p)
	w.heard.Add(int64(n))
	if err == io.EOF { //nolint:errorlint // a conn's clean end is exactly this
		w.end(errors.New("the server ended the session"))
	} else if err != nil {
		w.end(err)
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.conn.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return len(p), nil // the server's program has exited, and Read is about to tell why
	}
	if err != nil {
		w.end(err)
	}
	return n, err
}
