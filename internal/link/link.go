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
	"github.com/sshdial/sshdial/internal/sshconfig"
	"github.com/sshdial/sshdial/internal/stream"
)

// Options are all that a Link is made from. The functions may be nil.
type Options struct {
	Route           route.Request
	CommandFallback bool
	Dial            func(ctx context.Context, network, addr string) (net.Conn, error)
	Trust           func(ctx context.Context, name string, key ssh.PublicKey) (bool, error)
	Secret          func(ctx context.Context, q auth.Question) (string, error)

	SecretOnTerminal bool // Secret is TerminalPrompt's, which BatchMode and no_tty silence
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

// Link returns the Link. That of the zero Handle is closed, and says why.
func (h Handle) Link() *Link {
	if h.link != nil {
		return h.link()
	}
	l := New(Options{Route: route.Request{Query: sshconfig.Query{Log: slog.New(slog.DiscardHandler)}}}).Link()
	l.stop(&fault.Error{Stage: fault.Config, Err: errors.New("the Dialer is nil or zero"), Hint: "make it with sshdial.New"})
	return l
}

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
	stop := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Connect logs in unless the Link has a connection that still answers, whatever became of the last try.
func (l *Link) Connect(ctx context.Context) error {
	l.mu.Lock()
	c := l.main
	l.mu.Unlock()
	if c != nil && c.err() == nil {
		if err := c.check(ctx); err != nil {
			return err
		}
	}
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
