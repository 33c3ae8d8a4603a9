package await

import (
	"context"
	"sync"
)

// Flights lets concurrent callers share one call for each key, such as one question to a person.
// No result is kept once its call has returned. The zero Flights is ready.
type Flights[K comparable, V any] struct {
	mu    sync.Mutex // guards calls
	calls map[K]*flight[V]
}

// The other fields of a flight are valid once done is closed.
type flight[V any] struct {
	done   chan struct{}
	value  V
	err    error
	usable bool // false if its caller gave up or panicked, which is no answer for the others
}

// Do returns the result of the call that is in flight for key, or else of fn, which runs on the caller's
// goroutine. waiting may be nil. It is called when Do starts to wait for another's call, and its result when that ends.
func (f *Flights[K, V]) Do(ctx context.Context, key K, waiting func() (done func()), fn func() (V, error)) (V, error) {
	for {
		call, own := f.join(key)
		if own {
			defer f.finish(key, call)
			call.value, call.err = fn()
			call.usable = call.err == nil || ctx.Err() == nil
			return call.value, call.err
		}
		if err := call.wait(ctx, waiting); err != nil {
			var zero V
			return zero, err
		}
		if call.usable {
			return call.value, call.err
		}
	}
}

func (f *Flights[K, V]) join(key K) (call *flight[V], own bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if call := f.calls[key]; call != nil {
		return call, false
	}
	if f.calls == nil {
		f.calls = map[K]*flight[V]{}
	}
	f.calls[key] = &flight[V]{done: make(chan struct{})}
	return f.calls[key], true
}

func (f *Flights[K, V]) finish(key K, call *flight[V]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.calls, key)
	close(call.done)
}

func (call *flight[V]) wait(ctx context.Context, waiting func() func()) error {
	if waiting != nil {
		defer waiting()()
	}
	select {
	case <-call.done:
		return nil
	case <-ctx.Done():
		return Cause(ctx)
	}
}
