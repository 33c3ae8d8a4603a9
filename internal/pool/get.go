package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/stream"
)

const (
	// maxSpares caps the connections opened beside the main one.
	maxSpares = 31

	// maxAbandoned is how much abandoned work makes a connection worth replacing, since only its end frees that.
	// It is well under the 1,024 descriptors that sshd often has.
	maxAbandoned = 384

	// maxConnections stops that replacing while retired connections are held open by conns.
	maxConnections = 64

	// roomWait is how long a full connection gets to free the room of a closed command, which costs less than a login.
	roomWait = time.Second
)

// Need says how far Get may go for a connection.
type Need int

const (
	// Any takes what there is, and logs in if it must. A recent refusal is replayed in place of a new try.
	Any Need = iota
	// Fresh is Any with a new try, whatever became of the last one.
	Fresh
	// Optional is Any for work that is not worth a further login: when the connections are full, it fails.
	Optional
)

// An Open puts work on a leased connection. It may be called again for another connection.
type Open func(ctx context.Context, lease *Lease) error

// Get returns a Lease on a connection on which open, which may be nil, has succeeded. It moves on to another
// connection when open finds one full, and once when one is lost or silent before open has called Commit.
func (p *Pool) Get(ctx context.Context, need Need, open Open) (*Lease, error) {
	ctx, cancel := p.Scope(ctx)
	defer cancel()
	var (
		unfit   []*connection // those that cannot do this work
		reason  error         // why the last of them cannot
		retried bool          // after a loss
		waited  bool          // for room
	)
	for {
		lease, err := p.acquire(ctx, need, unfit, reason)
		if err != nil {
			return nil, err
		}
		committed, err := p.try(ctx, lease, open)
		if err == nil {
			return lease, nil
		}
		c := lease.conn
		switch {
		case errors.Is(err, remote.ErrNoRoom) && !waited && p.awaitRoom(ctx, lease):
			waited = true
		case errors.Is(err, remote.ErrNoRoom), errors.Is(err, remote.ErrNeedsLogin):
			unfit, reason = append(unfit, c), err
			p.retireIfClogged(c, err)
		case errors.Is(err, fault.ErrConnectionLost) && !committed && !retried:
			retried = true
		default:
			lease.Release()
			return nil, fault.At(fault.Open, c.Hop().Name, err)
		}
		lease.Release()
	}
}

// GetStream is Get for a stream from the server to an address. The caller owns both results.
func (p *Pool) GetStream(ctx context.Context, to remote.Addr) (lease *Lease, s remote.Stream, err error) {
	lease, err = p.Get(ctx, Any, func(ctx context.Context, lease *Lease) (err error) {
		s, err = lease.Conn().Dial(ctx, to)
		return err
	})
	return lease, s, err
}

// awaitRoom reports whether lease's connection is worth asking again: a command on it has ended since
// the lease began, or one that was closed has been waited for.
func (p *Pool) awaitRoom(ctx context.Context, lease *Lease) bool {
	var commands []*stream.Conn
	p.mu.Lock()
	freed := lease.conn.commandsEnded != lease.endedBefore
	for other := range lease.conn.leases {
		if other.isCommand {
			commands = append(commands, other.stream)
		}
	}
	p.mu.Unlock()
	closed := slices.IndexFunc(commands, (*stream.Conn).IsClosed)
	if freed || closed < 0 {
		return freed
	}
	select {
	case <-commands[closed].Done():
	case <-time.After(roomWait):
	case <-ctx.Done():
	}
	return true
}

// retireIfClogged retires a spare whose room is taken by commands that will not die. choose sees to the main connection.
func (p *Pool) retireIfClogged(c *connection, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A spare that is full, and leased only by the caller who found that, holds nothing that anyone wants.
	clogged := c != p.main && (c.Abandoned() > 0 || len(c.leases) == 1)
	if errors.Is(err, remote.ErrNoRoom) && clogged && len(p.all) < maxConnections {
		p.retire(c)
	}
}

// acquire leases the main connection, or failing that a spare, that is not among unfit. It logs in if there is none.
func (p *Pool) acquire(ctx context.Context, need Need, unfit []*connection, reason error) (*Lease, error) {
	lease := &Lease{pool: p}
	p.mu.Lock()
	login, err := p.choose(ctx, lease, need, unfit, reason)
	p.mu.Unlock()
	switch {
	case err != nil:
		return nil, fault.At(fault.Connect, p.Name(), err)
	case login != nil:
		err = p.awaitLogin(ctx, login, lease)
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// choose attaches lease to a connection, or has it wait for the login that it returns. p.mu must be held.
func (p *Pool) choose(ctx context.Context, lease *Lease, need Need, unfit []*connection, reason error) (*sharedLogin, error) {
	if p.life.Err() != nil {
		return nil, context.Cause(p.life)
	}
	if ctx.Err() != nil {
		return nil, await.Cause(ctx)
	}
	if p.main.usable() && p.main.Abandoned() >= maxAbandoned && len(p.all) < maxConnections {
		p.retire(p.main)
	}
	purpose := Main
	if p.main.usable() {
		purpose = Spare
		for _, c := range append([]*connection{p.main}, p.spares...) {
			if c.usable() && !slices.Contains(unfit, c) {
				lease.attach(c)
				return nil, nil
			}
		}
	}
	if purpose == Spare && need == Optional {
		return nil, fault.At(fault.Open, "", reason)
	}
	// Commands that will not die may be what fills the main connection. It serves on until its successor has logged in.
	if purpose == Spare && errors.Is(reason, remote.ErrNoRoom) && p.main.Abandoned() > 0 && len(p.all) < maxConnections {
		purpose = Main
	}
	switch {
	// A server that refuses every connection's work would else be logged in to without end.
	case purpose == Spare && len(p.spares) >= maxSpares, len(unfit) > 4*maxConnections:
		full := fault.At(fault.Open, "", reason)
		full.Err = fmt.Errorf("%w on any of %d connections, which is the limit", full.Err, maxSpares+1)
		return nil, full
	case need != Fresh && p.refusal.isRecent():
		return nil, p.refusal.err
	}
	return p.joinLogin(ctx, purpose, lease), nil
}
