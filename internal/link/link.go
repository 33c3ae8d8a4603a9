// Package link keeps the SSH connection that a Dialer's callers share: it logs in, keeps the
// connection alive, replaces it after a loss, and opens channels on it.
package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/stream"
)

// refusalReplay is how long dials get the last refusal in place of a new try, so that
// a connection pool's retries do not get the address locked out.
const refusalReplay = 5 * time.Second

// teardownWait covers the slowest end of a cancelled login: a ProxyCommand that has to be killed.
const teardownWait = 2 * time.Second

// Options are all that a Link is made from. The functions may be nil.
type Options struct {
	Route           route.Request
	CommandFallback bool
	Dial            func(ctx context.Context, network, addr string) (net.Conn, error)
	Trust           func(ctx context.Context, name string, key ssh.PublicKey) (bool, error)
	Secret          func(ctx context.Context, q auth.Question) (string, error)
}

// Link serves one destination. Its methods return *fault.Error.
type Link struct {
	options Options
	log     *slog.Logger
	trace   func(Step) // set while diagnosing
	life    context.Context
	stop    context.CancelCauseFunc
	work    sync.WaitGroup // logins, clients and conns; added to under mu, and only while alive or from one of them
	close   func() error

	mu          sync.Mutex
	hops        []*route.Hop
	main        *client
	spares      []*client // further connections, for sessions past MaxSessions
	mainLogin   *login
	spareLogin  *login
	refusal     error
	refusedAt   time.Time
	reconnected chan struct{} // closed and replaced at each new main client
	conns       map[*stream.Conn]*client
	owned       map[io.Closer]bool
}

// Handle is what package sshdial's Dialer is made of, so that libvirtdial can reach the Link.
// The function keeps fmt, which would print secrets and race with logins, from following.
type Handle struct{ link func() *Link }

// Link returns the Link.
func (h Handle) Link() *Link { return h.link() }

// New returns the Handle of a Link that has not connected yet.
func New(options Options) Handle {
	l := &Link{
		options: options, log: options.Route.Log,
		reconnected: make(chan struct{}), conns: map[*stream.Conn]*client{}, owned: map[io.Closer]bool{},
	}
	l.life, l.stop = context.WithCancelCause(context.Background())
	l.close = sync.OnceValue(l.shutDown)
	return Handle{func() *Link { return l }}
}

// Log returns the logger, which is never nil.
func (l *Link) Log() *slog.Logger { return l.log }

// Name is the destination as errors name it.
func (l *Link) Name() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.name()
}

func (l *Link) name() string {
	if l.hops != nil {
		return l.hops[len(l.hops)-1].Name
	}
	return route.Name(l.options.Route.Host, l.options.Route.Port)
}

// scope returns a context that also ends when the Link is closed.
func (l *Link) scope(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.life, func() { cancel(errClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Connect logs in unless the Link is connected, whatever became of the last try.
func (l *Link) Connect(ctx context.Context) error {
	_, err := l.acquireMain(ctx, true)
	return err
}

// Ready is Connect for a caller that counts as a dial, and so gets a recent refusal replayed.
func (l *Link) Ready(ctx context.Context) error {
	_, err := l.acquireMain(ctx, false)
	return err
}

func (l *Link) acquireMain(ctx context.Context, insist bool) (*client, error) {
	return l.acquire(ctx, &l.mainLogin, insist, func() (*client, error) {
		if l.main != nil && l.main.err() == nil {
			return l.main, nil
		}
		return nil, nil
	})
}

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
		c, err = nil, errClosed
	case ctx.Err() != nil:
		c, err = nil, why(ctx)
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
		shared.cancel(why(ctx))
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

// Route returns the hops, the destination last. It reads ssh_config until that has once succeeded.
func (l *Link) Route(ctx context.Context) ([]*route.Hop, error) {
	l.mu.Lock()
	hops := l.hops
	l.mu.Unlock()
	if hops != nil {
		return hops, nil
	}
	hops, err := await.Call(ctx, await.Grace, func() ([]*route.Hop, error) { return route.Resolve(ctx, l.options.Route) }, nil)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hops == nil {
		l.hops = hops
	}
	return l.hops, nil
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

// watch cleans up after a client.
func (l *Link) watch(c *client) {
	<-c.dead
	if err := c.err(); errors.Is(err, fault.ErrConnectionLost) {
		l.log.Warn("connection lost", "host", c.hop.Name, "error", err.Error())
	}
	c.closeAndWait()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = slices.DeleteFunc(l.spares, func(spare *client) bool { return spare == c })
}

// release closes a spare that nobody uses any more.
func (l *Link) release(c *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.users--; c.users == 0 && slices.Contains(l.spares, c) {
		c.close()
	}
}

// Reconnected returns a channel that is closed at the next successful login.
func (l *Link) Reconnected() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reconnected
}
