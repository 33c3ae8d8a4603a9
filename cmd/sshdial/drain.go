package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/link"
)

// How long connections that outlast the command get to finish.
const (
	drainIdle  = 2 * time.Second  // with nothing waiting to be sent
	drainStuck = 10 * time.Second // with bytes that wait and do not move
)

var errCut = errors.New("a connection was cut before all that the command wrote had been sent")

// drain ends the forwards. A command can exit with megabytes still in its socket, so it waits while those move.
func (c *call) drain(l *link.Link, forwards []openForward) error {
	ctx, cut := context.WithCancel(context.Background())
	var group sync.WaitGroup
	defer group.Wait()
	defer cut()
	for _, f := range forwards {
		group.Go(func() { _ = f.Shutdown(ctx) })
	}
	finished := make(chan struct{})
	go func() {
		group.Wait()
		close(finished)
	}()

	var sent int64
	for backedUp, moved := time.Now(), time.Now(); ; {
		var interrupted bool
		select {
		case <-finished:
			return nil
		case <-c.signals:
			interrupted = true
		case <-time.After(100 * time.Millisecond):
		}
		nowSent, unsent := l.Backlog()
		if nowSent != sent {
			sent, moved = nowSent, time.Now()
		}
		switch {
		case unsent && (interrupted || time.Since(moved) > drainStuck):
			return errCut
		case unsent:
			backedUp = time.Now()
		case interrupted, time.Since(backedUp) > drainIdle:
			return nil
		}
	}
}
