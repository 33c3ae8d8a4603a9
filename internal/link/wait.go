package link

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// WaitReady tries to connect until it does, until that is hopeless, or until ctx ends.
func (l *Link) WaitReady(ctx context.Context) error {
	ctx, cancel := l.scope(ctx)
	defer cancel()
	unreachable := await.Backoff{First: 100 * time.Millisecond, Most: 2 * time.Second}
	// OpenSSH 10 books 5 s for each refused login, lets the sum run down in real time, and locks
	// an address out above 15 s. At these pauses the sum stays below 10 s.
	refused := await.Backoff{First: 2 * time.Second, Most: 6 * time.Second}
	var last error
	for attempt := 1; ; attempt++ {
		err := l.Connect(ctx)
		switch {
		case err == nil, l.life.Err() != nil, ctx.Err() != nil && last == nil, ctx.Err() == nil && hopeless(err):
			return err
		case ctx.Err() != nil:
			return gaveUp(ctx, last, attempt-1)
		}
		// Being turned away is the result of refusals, which say more.
		if !errors.Is(err, errTurnedAway) || !errors.Is(last, fault.ErrAuth) {
			last = err
		}
		pause := unreachable.Next()
		if errors.Is(err, fault.ErrAuth) || errors.Is(err, errTurnedAway) {
			pause = refused.Next()
		}
		l.log.Info("not ready yet", "host", l.Name(), "attempt", attempt, "next", pause.Round(time.Millisecond), "error", err.Error())
		if !await.Sleep(ctx, pause) {
			return gaveUp(ctx, last, attempt)
		}
	}
}

func gaveUp(ctx context.Context, last error, attempts int) error {
	e := fault.At(fault.Connect, "", last)
	e.Err = fmt.Errorf("not ready after attempt %d (%w): %w", attempts, await.Cause(ctx), e.Err)
	return e
}

// hopeless reports whether err will come again until someone changes a setting or gives an answer.
func hopeless(err error) bool {
	_, noAlgorithm := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	exit, exited := errors.AsType[*fault.ExitError](err)
	noProxyProgram := exited && (exit.Status == 126 || exit.Status == 127) // as the shell says it
	stage := fault.At(fault.Connect, "", err).Stage
	return noAlgorithm || stage == fault.Config || stage == fault.HostKey && !errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, fault.ErrForwardingDenied) || errors.Is(err, context.Canceled) ||
		noProxyProgram || errors.Is(err, auth.ErrNoCredential) || errors.Is(err, errClosed)
}
