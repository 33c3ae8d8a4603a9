package client

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/login"
	"github.com/sshdial/sshdial/internal/pool"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

const (
	// jumpLinger is how long a jump host outlives its last user, so that a loop over hosts logs in to it once.
	jumpLinger = 2 * time.Second
	// latePing is how long a ping through a jump host may take before that host is checked too.
	latePing = 500 * time.Millisecond
)

// A member is a Client's place in a Group.
type member struct {
	group     *Group
	insisting atomic.Int32 // callers of Connect, for whom a jump host's refusal is not replayed either
	keepJump  sync.Once
	jump      atomic.Pointer[Client] // the hop before, once a login has needed it
}

// A jump is a Client for one jump host, shared by all that are reached through it.
type jump struct {
	client *Client
	way    string
	depth  int // the number of hops, itself included

	users int
	idle  *time.Timer // closes it; nil while it has users
}

func (j *jump) stopTimer() {
	if j.idle != nil {
		j.idle.Stop()
		j.idle = nil
	}
}

// wayTo is equal for two routes that log in to the same hosts with the same settings.
func wayTo(hops []*route.Hop) string {
	var way strings.Builder
	for _, hop := range hops {
		way.WriteString(hop.Settings.Dump())
	}
	return way.String()
}

// dial logs in to the last hop, through a shared jump host if c is in a Group.
func (c *Client) dial(ctx context.Context, hops []*route.Hop, opts login.Options, progress *login.Progress) (remote.Conn, error) {
	if c.member == nil {
		return login.Dial(ctx, hops, opts, progress)
	}
	g, before, last := c.member.group, hops[:len(hops)-1], hops[len(hops)-1:]
	opts.Pacer, opts.Way = &g.pacer, wayTo(before)
	if len(before) == 0 {
		return login.Dial(ctx, last, opts, progress)
	}
	j, release, err := g.useJump(before, c.options)
	if err != nil {
		return nil, err
	}
	// The Client is a user too, so that the jump host stays while the host behind it reboots.
	c.member.keepJump.Do(func() {
		if _, release, err := g.useJump(before, c.options); err == nil {
			c.member.jump.Store(j.client)
			context.AfterFunc(c.Life(), release)
		}
	})
	p := &passage{jump: j.client, hop: before[len(before)-1], release: release}
	if c.member.insisting.Load() > 0 {
		p.need = pool.Fresh
	}
	opts.Shared = p
	return login.Dial(ctx, last, opts, progress)
}

// useJump returns the jump host at the end of hops. It stays open until release, which may be called more than once.
func (g *Group) useJump(hops []*route.Hop, like Options) (_ *jump, release func(), _ error) {
	way := wayTo(hops)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, nil, errGroupClosed
	}
	j := g.jumps[way]
	if j == nil {
		// It takes nothing of the destination's Request, since its hops are settled.
		request := route.Request{Query: sshconfig.Query{Log: like.Route.Log}, Names: like.Route.Names}
		j = &jump{client: New(Options{Route: request, Login: like.Login, Events: g.events}), way: way, depth: len(hops)}
		j.client.member = &member{group: g}
		j.client.hops.Store(&hops)
		g.jumps[way] = j
	}
	j.users++
	j.stopTimer()
	return j, sync.OnceFunc(func() { g.releaseJump(j) }), nil
}

func (g *Group) releaseJump(j *jump) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if j.users--; j.users > 0 || g.closed {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(jumpLinger, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if j.idle == timer { // else it was stopped too late
			delete(g.jumps, j.way)
			g.retired.Go(func() { _ = j.client.Close() })
		}
	})
	j.idle = timer
}

// A connBehindJump has its shared jump host checked whenever its own ping is late. If that host has fallen
// silent, its pool then finds out beside ours, and not only once we ask it for a new connection.
type connBehindJump struct {
	remote.Conn
	jump *Client
}

// watchJump returns the connection that a member's pool is to use for conn.
func (m *member) watchJump(conn remote.Conn) remote.Conn {
	if m == nil || m.jump.Load() == nil {
		return conn
	}
	return &connBehindJump{conn, m.jump.Load()}
}

func (c *connBehindJump) Ping() <-chan struct{} {
	answered := c.Conn.Ping()
	if answered != nil {
		time.AfterFunc(latePing, func() {
			if !await.IsClosed(answered) && c.Err() == nil {
				_ = c.jump.Verify(c.jump.Life()) // the next login through it gets the verdict
			}
		})
	}
	return answered
}

// A passage is one connection's way through a shared jump host. It implements login.SharedJump.
type passage struct {
	jump    *Client
	hop     *route.Hop
	need    pool.Need
	release func()

	mu     sync.Mutex  // guards the fields below
	lease  *pool.Lease // on the connection that carries the latest stream
	closed bool
}

func (p *passage) Hop() *route.Hop { return p.hop }

func (p *passage) Ready(ctx context.Context) error { return p.jump.ready(ctx, p.need) }

func (p *passage) Dial(ctx context.Context, to remote.Addr) (remote.Stream, error) {
	lease, s, err := p.jump.GetStream(ctx, to)
	if err != nil {
		return nil, err
	}
	p.hold(lease, false)
	return s, nil
}

// Close leaves the jump host open for its other users.
func (p *passage) Close(*fault.Error) {
	p.hold(nil, true)
	p.release()
}

// hold gives back the lease of an earlier handshake, and keeps next in its place. A Dial that was
// given up on may end after Close, and its lease then goes back at once.
func (p *passage) hold(next *pool.Lease, closing bool) {
	p.mu.Lock()
	unused := next
	if !p.closed {
		unused, p.lease, p.closed = p.lease, next, closing
	}
	p.mu.Unlock()
	if unused != nil {
		unused.Release()
	}
}
