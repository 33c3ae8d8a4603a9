package connection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// refusalReplay is how long a refused login stands for those that follow. Terraform works on many resources
// at once, and a refusal for each would get the address locked out.
const refusalReplay = 5 * time.Second

// A hop is the shared Dialer of one server.
type hop struct {
	server  server
	bastion *hop // nil for the first server
	dialer  *sshdial.Dialer

	mu     sync.Mutex // guards latest
	latest *attempt
}

// An attempt is one caller's wait for the login, whose outcome serves the callers that arrive meanwhile.
// Its other fields are set before done is closed.
type attempt struct {
	done      chan struct{}
	err       error
	ended     time.Time
	abandoned bool // its caller gave up, which says nothing about the server
}

func newHop(s server, bastion *hop, log *slog.Logger) (*hop, error) {
	var through *sshdial.Dialer
	if bastion != nil {
		through = bastion.dialer
	}
	cfg, err := s.config(through)
	if err != nil {
		return nil, err
	}
	cfg.Logger = log
	d, err := sshdial.NewFromURI(s.uri, cfg)
	return &hop{server: s, bastion: bastion, dialer: d}, err
}

// connect logs in to the bastion first, so that it knows whose arguments to blame.
// The timeout counts from began, for both servers together.
func (h *hop) connect(ctx context.Context, began time.Time) error {
	if h.bastion != nil {
		if err := h.bastion.connect(ctx, began); err != nil {
			return err
		}
	}
	for {
		a, mine := h.join()
		if mine {
			a.err = h.logIn(ctx, began)
			a.ended, a.abandoned = time.Now(), a.err != nil && ctx.Err() != nil
			close(a.done)
			return a.err
		}
		select {
		case <-a.done:
			if !a.abandoned {
				return a.err
			}
		case <-ctx.Done():
			return h.server.blame(fault.At(fault.Connect, h.server.uri.Host(), fmt.Errorf("%w while waiting for the login", await.Cause(ctx))))
		}
	}
}

// join returns the attempt that answers for the caller, and whether the caller must make it.
func (h *hop) join() (_ *attempt, mine bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.latest != nil && h.latest.stands() {
		return h.latest, false
	}
	h.latest = &attempt{done: make(chan struct{})}
	return h.latest, true
}

func (a *attempt) stands() bool {
	select {
	case <-a.done:
		return !a.abandoned && errors.Is(a.err, sshdial.ErrAuth) && time.Since(a.ended) < refusalReplay
	default:
		return true
	}
}

func (h *hop) logIn(ctx context.Context, began time.Time) error {
	// Waiting also retries a refused login, so by default it would make a wrong key slow to show.
	connect := h.dialer.Connect
	if h.server.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, began.Add(h.server.timeout), fault.TimedOut(fmt.Sprintf("the timeout of %s has passed", h.server.timeout)))
		defer cancel()
		connect = h.dialer.WaitReady
	}
	if err := connect(ctx); err != nil {
		return h.server.blame(err)
	}
	return nil
}
