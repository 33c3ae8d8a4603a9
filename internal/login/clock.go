package login

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// A clock is a timeout that stands still while a person is being asked.
type clock struct {
	mu    sync.Mutex
	timer *time.Timer
	ends  time.Time
}

func withClock(ctx context.Context, limit time.Duration) (context.Context, *clock, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &clock{ends: time.Now().Add(limit), timer: time.AfterFunc(limit, func() {
		cancel(await.Own(fault.TimedOut(fmt.Sprintf("timed out after %s", limit))))
	})}
	return ctx, c, func() {
		c.timer.Stop()
		cancel(nil)
	}
}

func (c *clock) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left, running := time.Until(c.ends), c.timer.Stop()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if running {
			c.ends = time.Now().Add(left)
			c.timer.Reset(left)
		}
	}
}
