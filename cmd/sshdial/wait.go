package main

import (
	"context"
	"errors"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// waitForHost logs in, for as long as --wait allows. Without that flag it does nothing.
func (c *call) waitForHost(ctx context.Context, d *sshdial.Dialer) error {
	if c.wait == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	return d.WaitReady(ctx)
}

// retry repeats try until it succeeds, until its error is not one to wait out, or until the deadline.
// An attempt that has begun is not cut short.
func (c *call) retry(ctx context.Context, deadline time.Time, isTransient func(error) bool, try func() error) error {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer c.console.forgetFailures() // so that the last error is said, though it has been before
	pauses := await.Backoff{First: 100 * time.Millisecond, Most: 2 * time.Second}
	for {
		err := try()
		if err == nil || waiting.Err() != nil || !isTransient(err) {
			return err
		}
		c.log().Info("will try again", "error", err)
		pause := pauses.Next()
		if errors.Is(err, sshdial.ErrAuth) {
			pause = 6 * time.Second // any faster, and OpenSSH 10 would lock this address out
		}
		if !await.Sleep(waiting, pause) {
			return err
		}
	}
}

// isNotReady reports whether err could come from a host that is booting.
func isNotReady(err error) bool {
	return !fault.IsPermanent(err) && fault.At(fault.Connect, "", err).Stage != sshdial.StageOpen
}
