package stream

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/sshdial/sshdial/internal/await"
)

// Outputs guards a command's writers: they take turns, since they may be one and the same,
// and are left alone after Shut.
type Outputs struct {
	// Failed gets the first error of a writer. What follows it is dropped, so the command is never blocked.
	Failed chan error

	turn sync.Mutex
	shut atomic.Bool
}

// NewOutputs returns open Outputs.
func NewOutputs() *Outputs { return &Outputs{Failed: make(chan error, 1)} }

// Guard returns a writer to w, which may be nil, that never fails.
func (o *Outputs) Guard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return guarded{o, w}
}

// Shut waits for a Write in progress, unless that seems stuck.
func (o *Outputs) Shut() {
	o.shut.Store(true)
	idle := make(chan struct{})
	go func() {
		o.turn.Lock()
		defer o.turn.Unlock()
		close(idle)
	}()
	await.Within(await.Grace, idle)
}

type guarded struct {
	outputs *Outputs
	w       io.Writer
}

func (g guarded) Write(p []byte) (int, error) {
	g.outputs.turn.Lock()
	defer g.outputs.turn.Unlock()
	if !g.outputs.shut.Load() {
		n, err := g.w.Write(p)
		if err == nil && n < len(p) {
			err = io.ErrShortWrite
		}
		if err != nil {
			g.outputs.shut.Store(true)
			g.outputs.Failed <- err
		}
	}
	return len(p), nil
}
