package session

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/sshdial/sshdial/internal/await"
)

// outputs guards a command's writers: they take turns, since they may be one and the same,
// and are left alone after shut.
type outputs struct {
	// failed gets the first error of a writer. What follows it is dropped, so the command is never blocked.
	failed chan error

	turn   sync.Mutex // held during a Write
	closed atomic.Bool
}

func newOutputs() *outputs { return &outputs{failed: make(chan error, 1)} }

// guard returns a writer to w, which may be nil, that never fails.
func (o *outputs) guard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return guardedWriter{o, w}
}

// shut lets no further Write begin. It waits for one that is in progress, unless that seems stuck.
func (o *outputs) shut() {
	o.closed.Store(true)
	await.Within(await.Grace, await.Go(func() {
		o.turn.Lock()
		defer o.turn.Unlock()
	}))
}

type guardedWriter struct {
	outputs *outputs
	w       io.Writer
}

func (g guardedWriter) Write(p []byte) (int, error) {
	g.outputs.turn.Lock()
	defer g.outputs.turn.Unlock()
	if g.outputs.closed.Load() {
		return len(p), nil
	}
	n, err := await.Catch(func() (int, error) { return g.w.Write(p) })
	if err == nil && n != len(p) {
		err = io.ErrShortWrite
	}
	if err != nil {
		g.outputs.closed.Store(true)
		g.outputs.failed <- err
	}
	return len(p), nil
}
