package link

import (
	"context"
	"errors"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// refusalReplay is how long dials get the last refusal in place of a new try, so that
// a connection pool's retries do not get the address locked out.
const refusalReplay = 5 * time.Second

// teardownWait covers the slowest end of a cancelled login: a ProxyCommand that has to be killed.
const teardownWait = 2 * time.Second

// A login is one walk along the route, shared by all who wait for it.
type login struct {
	progress progress
	cancel   context.CancelCauseFunc
	waiters  int
	done     chan struct{}
	client   *client
	err      error
}

// acquire returns the client that pick finds under the lock, or else the result of the login in slot.
// A spare must be released.
func (l *Link) acquire(ctx context.Context, slot **login, insist bool, pick func() (*client, error)) (*client, error) {
	l.mu.Lock()
	c, err := pick()
	switch {
	case l.life.Err() != nil:
		c, err = nil, context.Cause(l.life)
	case ctx.Err() != nil:
		c, err = nil, await.Cause(ctx)
	case c != nil:
		c.users++
	case err == nil && !insist && l.refusal != nil && time.Since(l.refusedAt) < refusalReplay:
		err = l.refusal
	}
	if err != nil {
		err = fault.At(fault.Connect, l.name(), err)
	}
	if c != nil || err != nil {
		l.mu.Unlock()
		return c, err
	}
	if *slot == nil {
		*slot = l.startLogin(ctx, slot)
	}
	shared := *slot
	shared.waiters++
	l.mu.Unlock()

	select {
	case <-shared.done:
		return shared.client, shared.err
	case <-ctx.Done():
		return l.leave(ctx, slot, shared)
	}
}

// leave stops waiting for a login. The last to leave cancels it, and stays to see the terminal restored.
func (l *Link) leave(ctx context.Context, slot **login, shared *login) (*client, error) {
	l.mu.Lock()
	if await.Happened(shared.done) {
		l.mu.Unlock()
		return shared.client, shared.err
	}
	shared.waiters--
	last := shared.waiters == 0
	if last {
		*slot = nil
		shared.cancel(await.Own(await.Cause(ctx)))
	}
	l.mu.Unlock()
	if last && await.Within(teardownWait, shared.done) && errors.Is(shared.err, ctx.Err()) {
		return nil, shared.err
	}
	return nil, shared.progress.interruption(ctx)
}

// startLogin is called with the lock held. The login keeps the values of its first caller's context, not its end.
func (l *Link) startLogin(ctx context.Context, slot **login) *login {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	shared := &login{cancel: cancel, done: make(chan struct{}), progress: progress{log: l.log, trace: l.trace}}
	shared.progress.begin(fault.Config, l.name(), "reading ssh_config")
	spare := slot == &l.spareLogin
	l.work.Go(func() {
		defer cancel(nil)
		c, err := l.resolveAndWalk(ctx, &shared.progress, spare)
		if err != nil {
			shared.progress.failed(err)
		} else {
			l.work.Go(func() { l.watch(c) })
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		defer close(shared.done)
		if *slot == shared {
			*slot = nil
		}
		if err == nil && ctx.Err() != nil {
			c.close()
			err = shared.progress.interruption(ctx)
		}
		if shared.err = err; err != nil {
			if errors.Is(err, fault.ErrAuth) {
				l.refusal, l.refusedAt = err, time.Now()
			}
			return
		}
		shared.client, c.users, l.refusal = c, shared.waiters, nil
		if spare {
			l.spares = append(l.spares, c)
		} else {
			l.main = c
			close(l.reconnected)
			l.reconnected = make(chan struct{})
		}
	})
	return shared
}

func (l *Link) resolveAndWalk(ctx context.Context, p *progress, direct bool) (*client, error) {
	hops, err := l.Route(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, p.interruption(ctx)
	}
	if err != nil {
		return nil, err
	}
	if l.trace != nil {
		hops = readOnly(hops)
	}
	p.begin(fault.Config, hops[len(hops)-1].Name, p.current().doing)
	p.done(describe(hops))
	return l.walk(ctx, hops, p, direct)
}
