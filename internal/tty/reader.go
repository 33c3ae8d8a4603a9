package tty

import (
	"io"
	"os"
	"sync"
)

// Reader reads a file, pipe or terminal in a way that can be called off without taking more input.
// It changes none of the file's flags, which a shell may share.
type Reader struct {
	source canceller

	mu     sync.Mutex
	closed bool
}

type canceller interface {
	io.ReadCloser // Close leaves the file open
	Cancel() bool
}

// NewReader returns a Reader of f, to be closed once no Read is running.
func NewReader(f *os.File) (*Reader, error) {
	source, err := newCanceller(f)
	if err != nil {
		return nil, err
	}
	return &Reader{source: source}, nil
}

func (r *Reader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		n, err = r.source.Read(p)
	}
	return n, err
}

// Cancel makes the running Read and all later ones fail.
func (r *Reader) Cancel() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.source.Cancel()
	}
}

// Close frees the Reader, and leaves the file open.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	_ = r.source.Close()
}

// descriptor is f.Fd without its side effect of making f blocking.
func descriptor(f *os.File) uintptr {
	found := ^uintptr(0)
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { found = fd })
	}
	return found
}
