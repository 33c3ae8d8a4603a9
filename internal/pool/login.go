package pool

import (
	"context"
	"errors"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

const (
	// refusalReplay is how long dials get the last refusal in place of a new try, so that
	// a connection pool's retries do not get the address locked out.
	refusalReplay = 5 * time.Second

	// teardownWait covers the slowest end of a cancelled login: a ProxyCommand that has to be killed.
	teardownWait = 2 * time.Second
)

// Purpose says what a login is for.
type Purpose int

const (
	// Main is the connection that all work goes to first. It may be the user's ControlMaster.
	Main Purpose = iota
	// Spare takes what the main connection cannot, so it must be a login of our own.
	Spare
	// Replacement races a main connection that has fallen silent. It must be a login of our own, and ask nobody anything.
	Replacement
)

// Login is one attempt to get a connection. Its errors are of type *fault.Error.
type Login interface {
	// Run makes the attempt. The connection outlives ctx.
	Run(ctx context.Context) (remote.Conn, error)
	// Interrupted says what Run is busy with, to a caller whose ctx has ended.
	Interrupted(ctx context.Context) *fault.Error
}

// A sharedLogin is a Login and all who wait for it. The last to leave cancels it.
type sharedLogin struct {
	Login
	purpose Purpose
	cancel  context.CancelCauseFunc
	waiting map[*Lease]struct{} // attached to the connection when it comes; guarded by Pool.mu
	done    chan struct{}       // closed under Pool.mu, once err is set
	err     error
}

// A refusal is the latest login that the server refused. The zero value is none.
type refusal struct {
	err error
	at  time.Time
}

func (r refusal) isRecent() bool { return r.err != nil && time.Since(r.at) < refusalReplay }

// joinLogin has lease wait for the login with that purpose, which it starts if there is none. p.mu must be held.
func (p *Pool) joinLogin(ctx context.Context, purpose Purpose, lease *Lease) *sharedLogin {
	if p.logins[purpose] == nil {
		// The login keeps the values of its first caller's context, not its end.
		ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		login := &sharedLogin{
			Login: p.cfg.NewLogin(purpose), purpose: purpose, cancel: cancel,
			waiting: map[*Lease]struct{}{}, done: make(chan struct{}),
		}
		p.logins[purpose] = login
		p.work.Go(func() { p.runLogin(ctx, login) })
	}
	p.logins[purpose].waiting[lease] = struct{}{}
	return p.logins[purpose]
}

func (p *Pool) runLogin(ctx context.Context, login *sharedLogin) {
	defer login.cancel(nil)
	conn, err := login.Run(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(login.done)
	p.forgetLogin(login)
	if err == nil && ctx.Err() != nil {
		interrupted := login.Interrupted(ctx)
		p.work.Go(func() { conn.Close(interrupted) })
		err = interrupted
	}
	if login.err = err; err != nil {
		// A replacement may be refused only because it could not ask.
		if errors.Is(err, fault.ErrAuth) && login.purpose != Replacement {
			p.refusal = refusal{err, time.Now()}
		}
		return
	}
	p.refusal = refusal{}
	c := p.add(conn, login.purpose)
	for lease := range login.waiting {
		lease.attach(c)
	}
}

// forgetLogin makes later callers start a login of their own. p.mu must be held.
func (p *Pool) forgetLogin(login *sharedLogin) {
	if p.logins[login.purpose] == login {
		delete(p.logins, login.purpose)
	}
}

// awaitLogin returns nil once lease is attached to the login's connection.
func (p *Pool) awaitLogin(ctx context.Context, login *sharedLogin, lease *Lease) error {
	select {
	case <-login.done:
		return login.err
	case <-ctx.Done():
	}

	// The login may have finished meanwhile, and then the lease is attached.
	p.mu.Lock()
	if await.IsClosed(login.done) {
		p.mu.Unlock()
		return login.err
	}
	delete(login.waiting, lease)
	last := len(login.waiting) == 0
	if last {
		p.forgetLogin(login)
		login.cancel(await.InternalCause(await.Cause(ctx)))
	}
	p.mu.Unlock()

	// The last to leave stays to see the terminal restored.
	if last && await.Within(teardownWait, login.done) && errors.Is(login.err, ctx.Err()) {
		return login.err
	}
	return login.Interrupted(ctx)
}
