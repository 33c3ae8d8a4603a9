// Package event tells a program's handler of logins and losses, in order and without waiting for it.
package event

import (
	"context"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
)

// maxWaiting is how many events may wait behind a handler that is slow. It is enough for a large fleet.
const maxWaiting = 1 << 16

// Kind is sshdial.EventKind.
type Kind int

// The kinds, in the order of sshdial's.
const (
	Connecting Kind = iota
	Banner
	Connected
	Failed
	Lost
)

// Event is sshdial.Event.
type Event struct {
	Kind       Kind
	Host, Text string
	Key        ssh.PublicKey
	Took       time.Duration
	Err        error
}

// Sink hands events to one handler, one at a time. A nil Sink drops them.
type Sink struct {
	handle func(context.Context, Event)
	queue  await.Queue
}

// NewSink returns a Sink for a handler, which may block or panic.
func NewSink(handle func(context.Context, Event)) *Sink {
	return &Sink{handle: handle, queue: await.Queue{Limit: maxWaiting}}
}

// Send queues an event and returns at once. The handler gets the values of ctx, and not its end.
func (s *Sink) Send(ctx context.Context, e Event) {
	if s != nil {
		s.queue.Go(func() { s.handle(context.WithoutCancel(ctx), e) })
	}
}

// flush gives a prompt handler the time to see all that has been sent.
func (s *Sink) flush() {
	if s != nil {
		s.queue.Do(func() {})
	}
}
