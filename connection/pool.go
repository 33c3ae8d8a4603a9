package connection

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
)

// Pool holds the SSH connections of one provider process. Equal arguments share one login, and servers
// behind the same bastion share the bastion's. A login lasts until [Pool.Close], so resources that come and
// go during a run do not repeat it.
//
// The zero Pool is ready for use by any number of goroutines, and must not be copied afterwards.
type Pool struct {
	// Logger gets warnings and progress. The default is [NewLogger]'s. Set it before the first call.
	Logger *slog.Logger

	mu     sync.Mutex // guards the fields below
	hops   map[hopKey]*hop
	closed bool
}

// A hopKey is equal for servers that may share a login.
type hopKey struct {
	server  server
	bastion *hop
}

// Connect validates args, logs in unless the Pool has a live connection for them, and returns its Dialer.
// With the timeout argument it waits for a host that is booting. A failure holds an [*Error].
//
// The Dialer belongs to the Pool, so do not close it. It outlives ctx, and logs in again after a loss.
func (p *Pool) Connect(ctx context.Context, args Args) (*sshdial.Dialer, error) {
	h, err := p.hopFor(args.trimmed())
	if err != nil {
		return nil, err
	}
	if err := h.connect(ctx, time.Now()); err != nil {
		return nil, err
	}
	return h.dialer, nil
}

// DialFunc returns a driver's dial hook, which calls [Pool.Connect] with a copy of args and then dials from
// the server. Nothing happens until the hook is called, so a plan succeeds while the host does not exist yet.
func (p *Pool) DialFunc(args Args) sshdial.DialFunc {
	args = args.trimmed()
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		d, err := p.Connect(ctx, args)
		if err != nil {
			return nil, err
		}
		return d.DialContext(ctx, network, addr)
	}
}

// hopFor returns the destination of trimmed arguments. It does no I/O.
func (p *Pool) hopFor(args Args) (*hop, error) {
	for _, argument := range Arguments() {
		if args[argument.Name] == Unknown {
			return nil, &Error{Argument: argument.Name, Err: errors.New(
				"its value is not known until apply, so nothing can connect yet; add depends_on to what connects during the plan, or first apply what it refers to, with -target")}
		}
	}
	if err := args.Validate(); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, &Error{Err: fault.WithMessage("the SSH connections are closed", net.ErrClosed)}
	}
	if p.hops == nil {
		p.hops = map[hopKey]*hop{}
	}
	var last *hop
	for _, s := range args.servers() {
		key := hopKey{s, last}
		if p.hops[key] == nil {
			h, err := newHop(s, last, p.logger())
			if err != nil {
				return nil, s.blame(err)
			}
			p.hops[key] = h
		}
		last = p.hops[key]
	}
	return last, nil
}

func (p *Pool) logger() *slog.Logger {
	if p.Logger == nil {
		return NewLogger()
	}
	return p.Logger
}

// Close closes every Dialer of the Pool, as [sshdial.Dialer.Close] does. Call it when the plugin's Serve
// returns. Later calls fail with [net.ErrClosed].
func (p *Pool) Close() error {
	p.mu.Lock()
	hops := p.hops
	p.hops, p.closed = nil, true
	p.mu.Unlock()

	// Servers behind a bastion go first, since they need it to deliver what was written to them.
	var inner, outer []*hop
	for _, h := range hops {
		if h.bastion != nil {
			inner = append(inner, h)
		} else {
			outer = append(outer, h)
		}
	}
	return errors.Join(closeAll(inner), closeAll(outer))
}

// closeAll closes hops side by side, since Terraform gives a plugin little time to exit.
func closeAll(hops []*hop) error {
	errs := make([]error, len(hops))
	var closing sync.WaitGroup
	for i, h := range hops {
		closing.Go(func() { errs[i] = h.dialer.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}
