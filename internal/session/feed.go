package session

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/stream"
	"github.com/sshdial/sshdial/internal/tty"
)

// feed copies r, which may be nil, to conn and then half-closes it. failed gets r's error, and then conn is
// left open, so that a cut input does not pass for a whole one. After stop nothing is written, no Read of r
// begins, and none is running unless r is of a kind that cannot be interrupted.
func feed(conn *stream.Conn, r io.Reader) (failed <-chan error, stop func()) {
	errs := make(chan error, 1)
	if r == nil {
		_ = conn.CloseWrite()
		return errs, func() {}
	}
	in, err := interruptible(r)
	if err != nil {
		errs <- err
		return errs, func() {}
	}
	var stopped atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer in.free()
		for buf := make([]byte, 32<<10); !stopped.Load(); {
			n, err := readChecked(in, buf)
			if _, writeErr := conn.Write(buf[:n]); writeErr != nil {
				return // the command's own end says more
			}
			if err == io.EOF { //nolint:errorlint // as for io.Copy, an error that wraps it is a failure
				_ = conn.CloseWrite()
				return
			} else if err != nil {
				errs <- err
				return
			}
		}
	}()
	return errs, func() {
		stopped.Store(true)
		_ = conn.SetWriteDeadline(time.Now())
		if !await.IsClosed(done) {
			undo := in.interrupt()
			await.Within(in.wait, done)
			undo()
		}
	}
}

// readChecked is Read for the caller's reader, which may panic or return a count that cannot be.
func readChecked(r io.Reader, buf []byte) (int, error) {
	n, err := await.Catch(func() (int, error) { return r.Read(buf) })
	if n < 0 || n > len(buf) {
		return 0, errors.New("the reader returned an impossible count")
	}
	return n, err
}

// An input is a reader, and the means to end a Read of it.
type input struct {
	io.Reader
	interrupt func() (undo func())
	wait      time.Duration
	free      func()
}

func interruptible(r io.Reader) (input, error) {
	nothing := func() {}
	// An interrupted Read returns at once; the long wait only guards against a file that hangs.
	in := input{Reader: r, interrupt: func() func() { return nothing }, wait: 5 * time.Second, free: nothing}
	switch source := r.(type) {
	case *os.File:
		reader, err := tty.NewReader(source)
		if err != nil {
			return in, err
		}
		in.Reader, in.free = reader, reader.Close
		in.interrupt = func() func() {
			reader.Cancel()
			return nothing
		}
	case interface{ SetReadDeadline(time.Time) error }:
		in.interrupt = func() func() {
			_ = source.SetReadDeadline(time.Now())
			return func() { _ = source.SetReadDeadline(time.Time{}) }
		}
	default:
		in.wait = await.Grace // enough for a reader that does not block
	}
	return in, nil
}
