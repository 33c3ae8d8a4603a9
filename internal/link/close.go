package link

import (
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
	drainStuck  = 8 * time.Second // by a target that does not read, behind a server that answers
	drainMost   = 2 * time.Minute
)

// Own has Close close c first. It fails if the Link is closed.
func (l *Link) Own(c io.Closer) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return fault.At(fault.Open, l.name(), errClosed)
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
		if _ = conn.Close(); conn.Backlog().Accepted > 0 {
			written[c] = append(written[c], conn)
		}
	}
	errs := make([]error, len(clients))
	for i, c := range clients {
		group.Go(func() {
			errs[i] = c.drain(written[c])
			c.close()
		})
	}
	group.Wait()
	l.work.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

// drain waits for the server to close conns, which it does once it has passed their bytes on.
// Ending the connection sooner would make sshd drop what it still holds.
func (c *client) drain(conns []*stream.Conn) error {
	if len(conns) == 0 || c.err() != nil {
		return nil // a loss has been reported to the conns' users
	}
	const tick = 100 * time.Millisecond
	var (
		silent, stuck  time.Duration
		received, sent int64
		answered       = c.probe()
	)
	for began := time.Now(); ; {
		if await.Within(tick, conns[0].Done()) && c.err() == nil {
			if conns, stuck = conns[1:], 0; len(conns) == 0 {
				return nil
			}
			continue
		}
		if silent += tick; received != c.transport.received.Load() {
			received, silent = c.transport.received.Load(), 0
		}
		// While the probe waits behind data on a slow link, the target is not to blame.
		if await.Happened(answered) {
			stuck, answered = stuck+tick, c.probe()
		}
		if now := totalSent(conns); now != sent {
			sent, stuck = now, 0
		}
		switch {
		case c.err() != nil:
			return c.undelivered(conns, fault.ErrConnectionLost)
		case silent >= drainSilent:
			return c.undelivered(conns, fmt.Errorf("%w: the server was silent for %s", fault.ErrConnectionLost, drainSilent))
		case stuck >= drainStuck, time.Since(began) >= drainMost:
			return c.undelivered(conns, errors.New("the other end is not reading"))
		}
	}
}

func totalSent(conns []*stream.Conn) (total int64) {
	for _, conn := range conns {
		total += conn.Backlog().Sent
	}
	return total
}

// undelivered does not count a conn that was answered after its last write, as an idle one in a pool is.
func (c *client) undelivered(conns []*stream.Conn, cause error) error {
	if !slices.ContainsFunc(conns, func(conn *stream.Conn) bool {
		backlog := conn.Backlog()
		return (backlog.Sent < backlog.Accepted || !backlog.Answered) && (c.err() != nil || !await.Happened(conn.Done()))
	}) {
		return nil
	}
	return fault.At(fault.Open, c.hop.Name, fmt.Errorf("closed before the last bytes written were known to have arrived: %w", cause))
}
