// Package tty asks questions on the controlling terminal, and lends the terminal to a remote command.
package tty

import (
	"context"
	"sync"
)

// terminalLock makes the questions of all Dialers come one at a time. It is a channel so that waiting can be cancelled.
var terminalLock = make(chan struct{}, 1)

type turnKey struct{}

// A turn keeps the terminal from a question until its answer has been acted on.
type turn struct {
	settled func() bool

	mu          sync.Mutex
	held, ended bool
}

// WithTurn returns a context under which a question keeps the terminal until end is called, and is
// answered yes without being shown if settled reports true once its turn has come. So when ten Dialers
// meet one new host, the first saves the answer before the second looks, and only the first asks.
func WithTurn(ctx context.Context, settled func() bool) (_ context.Context, end func()) {
	t := &turn{settled: settled}
	return context.WithValue(ctx, turnKey{}, t), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.held {
			<-terminalLock
		}
		t.held, t.ended = false, true
	}
}

func (t *turn) holds() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held
}

// take hands the lock to the turn, unless that has ended.
func (t *turn) take() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.held = !t.ended
	return t.held
}
