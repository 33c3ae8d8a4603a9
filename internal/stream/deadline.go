package stream

import (
	"sync"
	"time"
)

// A deadline wakes the waiters on a condition when it passes. The condition's lock guards it.
type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) set(t time.Time, waiters *sync.Cond) {
	if t.IsZero() {
		d.at = t
		if d.timer != nil {
			d.timer.Stop()
		}
		return
	}
	// The timer runs on the monotonic clock, so the check must too.
	left := time.Until(t)
	d.at = time.Now().Add(left)
	if d.timer != nil {
		d.timer.Reset(left)
		return
	}
	d.timer = time.AfterFunc(left, func() {
		waiters.L.Lock()
		defer waiters.L.Unlock()
		waiters.Broadcast()
	})
}

func (d *deadline) passed() bool { return !d.at.IsZero() && time.Until(d.at) <= 0 }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(&c.readDeadline, t, &c.readable)
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(&c.writeDeadline, t, &c.writable)
}

func (c *Conn) setDeadline(d *deadline, t time.Time, waiters *sync.Cond) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.closedError("set")
	}
	d.set(t, waiters)
	return nil
}
