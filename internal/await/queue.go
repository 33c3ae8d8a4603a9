package await

import (
	"cmp"
	"sync"
)

// maxQueued bounds the calls that wait behind one that is stuck. Later ones are dropped.
const maxQueued = 1024

// Queue runs a program's callbacks in order, one at a time, on a goroutine that nobody waits for. So a
// callback may block, panic or call back into the library. The zero Queue is ready, and has no goroutine while idle.
type Queue struct {
	Limit int // takes the place of maxQueued if not 0

	mu      sync.Mutex // guards the fields below
	pending []func()
	running bool // the goroutine exists
	late    bool // a call outlasted Grace, and the queue has not been empty since
}

// Go queues fn and returns at once.
func (q *Queue) Go(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == cmp.Or(q.Limit, maxQueued) {
		return
	}
	q.pending = append(q.pending, fn)
	if !q.running {
		q.running = true
		go q.run()
	}
}

// Do queues fn and waits for it, so that a prompt callback seems to be called directly.
// It gives up after Grace, and does not wait at all while the queue is behind.
func (q *Queue) Do(fn func()) {
	done := make(chan struct{})
	q.Go(func() {
		defer close(done)
		fn()
	})
	q.mu.Lock()
	late := q.late
	q.mu.Unlock()
	if late || Within(Grace, done) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.late = q.running
}

func (q *Queue) run() {
	for fn := q.next(); fn != nil; fn = q.next() {
		// There is no caller to hand a panic to.
		_, _ = Catch(func() (struct{}, error) {
			fn()
			return struct{}{}, nil
		})
	}
}

// next returns nil when the goroutine is to end.
func (q *Queue) next() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) == 0 {
		q.pending, q.running, q.late = nil, false, false
		return nil
	}
	fn := q.pending[0]
	q.pending = q.pending[1:]
	return fn
}
