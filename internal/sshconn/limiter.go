package sshconn

import (
	"context"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/remote"
)

// A dial cannot be taken back. To a target that drops packets, each one holds a descriptor on the server
// for about two minutes, however soon its caller gives up.
const (
	// maxPendingDials is how many dials to one target may be unanswered before further ones wait.
	maxPendingDials = 128

	// overflowInterval is how often one more goes ahead all the same, to find a target that has come back.
	overflowInterval = time.Second
)

// A dialLimiter keeps one dead target from using up the server's descriptors. The zero value is ready.
type dialLimiter struct {
	mu      sync.Mutex // guards targets and what it points to
	targets map[remote.Addr]*targetDials
}

// targetDials is the state of a target that has dials unanswered or waiting.
type targetDials struct {
	slots    chan struct{} // holds a value for each unanswered dial, but for those that overflowed
	overflow *time.Ticker  // nil until a dial has had to wait
	users    int
}

// acquire waits for a dial's turn, and fails if ctx ends or dead is closed first. Call answered when the server has answered.
func (l *dialLimiter) acquire(ctx context.Context, dead <-chan struct{}, to remote.Addr) (answered func(), ok bool) {
	target := l.enter(to)
	leave := func() { l.leave(to, target) }
	freeSlot := func() {
		<-target.slots
		leave()
	}
	select {
	case target.slots <- struct{}{}:
		return freeSlot, true
	default:
	}
	select {
	case target.slots <- struct{}{}:
		return freeSlot, true
	case <-l.overflowOf(target):
		return leave, true
	case <-ctx.Done():
	case <-dead:
	}
	leave()
	return nil, false
}

func (l *dialLimiter) enter(to remote.Addr) *targetDials {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.targets == nil {
		l.targets = map[remote.Addr]*targetDials{}
	}
	if l.targets[to] == nil {
		l.targets[to] = &targetDials{slots: make(chan struct{}, maxPendingDials)}
	}
	l.targets[to].users++
	return l.targets[to]
}

func (l *dialLimiter) overflowOf(target *targetDials) <-chan time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if target.overflow == nil {
		target.overflow = time.NewTicker(overflowInterval)
	}
	return target.overflow.C
}

func (l *dialLimiter) leave(to remote.Addr, target *targetDials) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if target.users--; target.users == 0 {
		delete(l.targets, to)
	}
}
