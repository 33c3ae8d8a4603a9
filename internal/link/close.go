package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

// How long Close waits for written bytes to be taken.
const (
	drainSilent = 3 * time.Second // by a server that sends nothing at all
	drainStuck  = 8 * time.Second // by a target that takes none, behind a server that answers
	drainMost   = 2 * time.Minute

	// sshd takes in a window of bytes and then passes them on with no sign of progress,
	// so for those Close waits as long as a slow reader would need.
	window     = 2 << 20
	slowReader = 64 << 10 // bytes a second

	// fitsAnyBuffer is what the server can pass on at once, even to a pipe that nobody is reading yet.
	fitsAnyBuffer = 16 << 10
)

// Own has Close close c first. It fails if the Link is closed.
func (l *Link) Own(c io.Closer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return fault.At(fault.Open, l.name(), context.Cause(l.life))
	}
	l.owned[c] = true
	return nil
}

// Disown undoes Own.
func (l *Link) Disown(c io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.owned, c)
}

// Close delivers what has been written, ends everything, and waits until it has ended.
func (l *Link) Close() error { return l.close() }

func (l *Link) shutDown() error {
	l.mu.Lock()
	l.stop(errClosed)
	for _, pending := range []*login{l.mainLogin, l.spareLogin} {
		if pending != nil {
			pending.cancel(errClosed)
		}
	}
	owned, conns, clients := slices.Collect(maps.Keys(l.owned)), maps.Clone(l.conns), slices.Clone(l.spares)
	if l.main != nil {
		clients = append(clients, l.main)
	}
	l.mu.Unlock()

	var group sync.WaitGroup
	for _, closer := range owned {
		group.Go(func() { _ = closer.Close() })
	}
	group.Wait()
	written := map[*client][]*stream.Conn{}
	for conn, c := range conns {
		if _ = conn.Close(); conn.Backlog().Sent+conn.Backlog().Unsent > 0 {
			written[c] = append(written[c], conn)
		}
	}
	for _, c := range clients {
		group.Go(func() {
			if cause := c.drain(written[c]); cause != nil {
				c.end(fault.At(fault.Open, c.hop.Name, cause))
			}
			c.close()
		})
	}
	group.Wait()
	l.work.Wait()
	for _, c := range clients {
		if c.dropped.Load() {
			return c.dropError()
		}
	}
	return nil
}

// drain waits for the server to close conns, which it does once it has passed their bytes on, and says why
// if it gives up. Ending the connection sooner would make sshd drop what it still holds.
func (c *client) drain(conns []*stream.Conn) error {
	const tick = 100 * time.Millisecond
	var (
		silent, stuck          time.Duration
		received, sent, closes int64
		answered               <-chan struct{}
	)
	for began := time.Now(); len(conns) > 0 && c.err() == nil; {
		if await.Within(tick, conns[0].Done()) {
			conns, stuck = conns[1:], 0
			continue
		}
		if silent += tick; received != c.transport.received.Load() {
			received, silent = c.transport.received.Load(), 0
		}
		// While the probe waits behind data on a slow link, the target is not to blame.
		if answered == nil || await.Happened(answered) {
			stuck, answered = stuck+tick, c.probe()
		}
		conns = slices.DeleteFunc(conns, func(conn *stream.Conn) bool { return await.Happened(conn.Done()) })
		nowSent, unsent, held := backlogs(conns)
		// A command that has lingered gets its time afresh once its channel is closed.
		if nowSent != sent || closes != c.channelCloses.Load() {
			sent, closes, stuck = nowSent, c.channelCloses.Load(), 0
		}
		patience := drainStuck
		if !unsent {
			patience += timeToPassOn(held)
		}
		switch {
		case !unsent && held <= fitsAnyBuffer && stuck >= 3*tick:
			return nil // a command may outlive its input, and then its channel is not closed
		case silent >= drainSilent:
			return fmt.Errorf("%w: the server was silent for %s", fault.ErrConnectionLost, drainSilent)
		case stuck >= patience, time.Since(began) >= drainMost:
			return fmt.Errorf("the other end had not taken them after %s", time.Since(began).Round(time.Second))
		}
	}
	return nil
}

// Backlog returns the bytes that the open conns have sent, and whether any wait to be sent.
func (l *Link) Backlog() (sent int64, unsent bool) {
	l.mu.Lock()
	conns := slices.Collect(maps.Keys(l.conns))
	l.mu.Unlock()
	sent, unsent, _ = backlogs(conns)
	return sent, unsent
}

func timeToPassOn(held int64) time.Duration { return time.Duration(held) * time.Second / slowReader }

// backlogs returns the bytes sent in all, whether any are unsent, and the most that the server may hold for one conn.
func backlogs(conns []*stream.Conn) (sent int64, unsent bool, held int64) {
	for _, conn := range conns {
		backlog := conn.Backlog()
		sent, unsent, held = sent+backlog.Sent, unsent || backlog.Unsent > 0, max(held, min(backlog.Sent, window))
	}
	return sent, unsent, held
}

// noteDrop records a closed conn whose last bytes may have ended with the connection, unless its user has heard.
func (c *client) noteDrop(backlog stream.Backlog) {
	cause := c.err()
	// A conn that was answered after its last write, as an idle one in a pool is, had nothing on its way.
	idle := backlog.InFlight == 0 && errors.Is(cause, fault.ErrConnectionLost)
	if cause == nil || errors.Is(cause, errClosed) || backlog.Sent+backlog.Unsent == 0 || backlog.Waived || idle {
		return
	}
	if !c.dropped.Swap(true) {
		c.link.log.Warn("written bytes may be lost", "host", c.hop.Name, "error", c.dropError().Error())
	}
}

func (c *client) dropError() error {
	return fault.At(fault.Open, c.hop.Name, fmt.Errorf("closed before the last bytes written were known to have arrived: %w", c.failure.Load().Err))
}
