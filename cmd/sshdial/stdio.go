package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/stream"
)

// stdinIdle is how long stdin may be silent, once the far end has finished, before the program exits.
const stdinIdle = 250 * time.Millisecond

func stdio(ctx context.Context, c *call) error { return c.joinAddress(ctx, c.args[0]) }

// joinAddress joins stdin and stdout to an address behind the server.
func (c *call) joinAddress(ctx context.Context, address string) error {
	network, addr := remote.SplitAddress(address)
	if err := remote.CheckTarget(network, addr); err != nil {
		return usageError("ADDR must be host:port, or a socket's path with a slash in it: " + err.Error())
	}
	d, settings, err := c.dialerAndSettings(ctx)
	if err != nil {
		return err
	}
	if err := c.waitForHost(ctx, d); err != nil {
		return err
	}
	conn, err := d.DialContext(ctx, network, addr)
	if err != nil {
		return err
	}
	return join(ctx, conn, input(settings.StdinNull))
}

// join copies in to conn and conn to stdout, until both have ended.
func join(ctx context.Context, conn net.Conn, in io.Reader) (err error) {
	results, downloaded := make(chan error, 2), make(chan struct{})
	go func() { results <- upload(conn, in, downloaded) }()
	go func() {
		_, err := io.Copy(os.Stdout, conn)
		if err == nil {
			err = os.Stdout.Close()
			close(downloaded)
		}
		results <- err
	}()
	for range cap(results) {
		select {
		case err = <-results:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// upload copies in to conn, and then half-closes it. The end of the far end's output may be a close or a
// half-close, which SSH does not tell apart: so input that still flows is sent, and idle input is not awaited.
func upload(conn net.Conn, in io.Reader, downloaded <-chan struct{}) error {
	var (
		buf  = make([]byte, 128<<10)
		n    int // the reading goroutine owns n and buf until it has sent on read
		read = make(chan error, 1)
	)
	for {
		go func() {
			var err error
			n, err = in.Read(buf)
			read <- err
		}()
		var readErr error
		select {
		case readErr = <-read:
		case <-downloaded:
			select {
			case readErr = <-read:
			case <-time.After(stdinIdle):
				return nil
			}
		}
		switch _, err := conn.Write(buf[:n]); {
		case errors.Is(err, syscall.EPIPE):
			return nil // the far end may have answered before it stopped reading
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			stream.CloseWrite(conn)
			return nil
		case readErr != nil:
			return fmt.Errorf("reading stdin: %w", readErr)
		}
	}
}
