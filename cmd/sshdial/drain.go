package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/client"
)

// drainIdle is how long connections that outlast the command get, with nothing waiting to be sent.
const drainIdle = 2 * time.Second

var errCut = errors.New("a connection was cut before all that the command wrote had been sent")

// drain ends the forwards. A command can exit with megabytes still in its socket, so it waits while those move.
func (c *call) drain(d *sshdial.Dialer, forwards []openForward) error {
	open, cut := context.WithCancel(context.Background())
	var group sync.WaitGroup
	defer group.Wait()
	defer cut()
	for _, f := range forwards {
		group.Go(func() { _ = f.running.Shutdown(open) })
	}
	finished, idle := make(chan struct{}), make(chan error, 1)
	go func() {
		group.Wait()
		close(finished)
	}()
	waiting, stopWaiting := context.WithCancel(open)
	defer stopWaiting()
	go func() { idle <- client.Of(d).AwaitIdle(waiting, drainIdle) }()
	for {
		select {
		case <-finished:
			return nil
		case <-c.signals:
			stopWaiting()
		case err := <-idle:
			if err != nil {
				return errCut
			}
			return nil
		}
	}
}

// awaitConnections ends run's forwards as ssh does: open connections may take as long as they like, since what
// the remote command wrote can still be in a socket on the server. It fails only when ctx ends first.
func (c *call) awaitConnections(ctx context.Context, forwards []openForward) error {
	if len(forwards) == 0 {
		return nil
	}
	_ = os.Stdout.Close() // its reader may keep a connection open until the output has ended
	c.console.reportsLoss.Store(true)
	var group sync.WaitGroup
	for _, f := range forwards {
		group.Go(func() { _ = f.running.Shutdown(ctx) })
	}
	group.Wait()
	return ctx.Err()
}
