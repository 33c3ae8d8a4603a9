package tty

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/windows"
)

// handleReader uses CancelIoEx, since cancelreader serves only the console here, and changes its mode.
type handleReader struct {
	file               *os.File
	reading, cancelled atomic.Bool
}

func newCanceller(f *os.File) (canceller, error) { return &handleReader{file: f}, nil }

func (r *handleReader) Read(p []byte) (int, error) {
	r.reading.Store(true)
	defer r.reading.Store(false)
	if r.cancelled.Load() {
		return 0, os.ErrClosed
	}
	return r.file.Read(p)
}

// Cancel repeats itself, since a Read may be just about to enter the system call.
func (r *handleReader) Cancel() bool {
	r.cancelled.Store(true)
	for r.reading.Load() {
		_ = windows.CancelIoEx(windows.Handle(descriptor(r.file)), nil)
		time.Sleep(time.Millisecond)
	}
	return true
}

func (r *handleReader) Close() error { return nil }
