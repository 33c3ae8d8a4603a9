package link

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// maxSpares caps the connections opened beside the main one.
const maxSpares = 31

var errNoSessions = errors.New("the server allows no session")

// acquireUntried returns the main client, or failing that a spare, that is not among tried.
// direct rules out a ControlMaster, which keeps incoming channels to itself.
func (l *Link) acquireUntried(ctx context.Context, tried []*client, direct bool) (*client, error) {
	c, err := l.acquireMain(ctx, false)
	if err != nil || !slices.Contains(tried, c) && (!direct || !c.master) {
		return c, err
	}
	l.release(c)
	return l.acquire(ctx, &l.spareLogin, false, func() (*client, error) {
		for _, spare := range l.spares {
			if spare.err() == nil && !slices.Contains(tried, spare) {
				return spare, nil
			}
		}
		if len(l.spares) < maxSpares {
			return nil, nil
		}
		return nil, &fault.Error{
			Stage: fault.Open, Err: fmt.Errorf("the server allows no more sessions on any of %d connections, which is the limit", maxSpares+1),
			Hint: "run fewer commands at once, or raise MaxSessions in its sshd_config",
		}
	})
}

// openSession finds a connection with room under the server's MaxSessions. The caller must release its client.
func (l *Link) openSession(ctx context.Context, direct bool) (*channel, error) {
	var full []*client
	for retried := false; ; {
		c, err := l.acquireUntried(ctx, full, direct)
		if err != nil {
			return nil, err
		}
		ch, err := c.openSession(ctx)
		if err == nil {
			return ch, nil
		}
		l.release(c)
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		switch {
		case refused && !errors.Is(err, errNoSessions):
			full = append(full, c)
		case errors.Is(err, fault.ErrConnectionLost) && !retried:
			retried = true
		default:
			return nil, fault.At(fault.Open, c.hop.Name, err)
		}
	}
}

// openSession lets the first session go alone: only its refusal shows that a further connection would not help.
func (c *client) openSession(ctx context.Context) (*channel, error) {
	if !c.master && !c.hadSession.Load() {
		select {
		case c.firstSession <- struct{}{}:
		case <-ctx.Done():
			return nil, await.Cause(ctx)
		}
		if !c.hadSession.Load() {
			defer func() { <-c.firstSession }()
			return c.openFirstSession(ctx)
		}
		<-c.firstSession
	}
	return c.open(ctx, "session", nil)
}

func (c *client) openFirstSession(ctx context.Context) (*channel, error) {
	ch, err := c.open(ctx, "session", nil)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		return nil, &fault.Error{
			Err:  fault.Worded(fmt.Sprintf("%v: %s", errNoSessions, fault.Clip(refusal.Message, 200)), errNoSessions, refusal),
			Hint: "check MaxSessions in its sshd_config: at 0 it only forwards",
		}
	}
	// An open that its caller gave up on may hold a session too.
	c.hadSession.Store(true)
	return ch, err
}
