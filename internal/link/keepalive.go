package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// startKeepAlive asks for a sign of life at each interval. Any byte from the server is one,
// so a slow link, on which the answer queues behind data, is not taken for dead.
func (c *client) startKeepAlive() {
	interval, most := c.hop.KeepAlive, max(1, c.hop.Settings.ServerAliveCountMax)
	var (
		received int64
		missed   int
		answered <-chan struct{}
	)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keepAlive = time.AfterFunc(interval, func() {
		now := c.transport.received.Load()
		if missed++; now != received || answered == nil {
			received, missed = now, 0
		}
		if missed >= most {
			c.end(c.lost(fmt.Errorf("the server has not answered keepalives for %s", time.Duration(missed)*interval)))
			return
		}
		answered = c.probe()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.err() == nil {
			c.keepAlive.Reset(interval)
		}
	})
}

// confirm returns nil if the connection is alive after the call began, and else why it has ended.
// x/crypto ends every channel with a clean EOF when the connection breaks, before it tells anyone why,
// so only a round trip can tell the two apart.
func (c *client) confirm() error {
	answered := c.probe()
	select {
	case <-answered:
	case <-c.dead:
		if !await.Happened(answered) {
			return c.err()
		}
	}
	return nil
}

// check returns nil once the client has shown a sign of life or has ended. It ends one that is silent for its
// Timeout, unless that has conns: the probe may be queued behind their data, so that is for keepalives to judge.
func (c *client) check(ctx context.Context) error {
	const tick = 100 * time.Millisecond
	received, answered := c.transport.received.Load(), c.probe()
	for began := time.Now(); time.Since(began) < c.hop.Timeout; {
		select {
		case <-answered:
			return nil
		case <-c.dead:
			return nil
		case <-ctx.Done():
			return fault.At(fault.Connect, c.hop.Name, fmt.Errorf("%w while checking that the server still answers", await.Cause(ctx)))
		case <-time.After(tick):
		}
		if c.transport.received.Load() != received {
			return nil
		}
	}
	silence := fmt.Sprintf("the server was silent for %s", c.hop.Timeout)
	if c.hasConns() {
		return &fault.Error{
			Stage: fault.Connect, Host: c.hop.Name, Err: fault.TimedOut(silence),
			Hint: "the connection is busy or dead: keepalives will tell which",
		}
	}
	c.end(c.lost(errors.New(silence)))
	return nil
}

func (c *client) hasConns() bool {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(c.link.conns)), c)
}

// probe returns a channel that is closed when a request sent after this call is answered. Callers share requests.
func (c *client) probe() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nextProbe == nil {
		c.nextProbe = make(chan struct{})
	}
	if !c.probing {
		c.probing = true
		go c.sendProbes()
	}
	return c.nextProbe
}

func (c *client) sendProbes() {
	for {
		c.mu.Lock()
		answered := c.nextProbe
		c.nextProbe, c.probing = nil, answered != nil
		c.mu.Unlock()
		if answered == nil {
			return
		}
		if err := c.ping(); err != nil {
			_ = c.broke(err)
			return
		}
		close(answered)
	}
}

// ping takes a refusal for an answer.
func (c *client) ping() error {
	const name = "keepalive@openssh.com"
	if !c.master {
		_, _, err := c.conn.SendRequest(name, true, nil)
		return err
	}
	// A ControlMaster drops a client that sends a request, but passes a channel open on.
	ch, _, err := c.conn.OpenChannel(name, nil)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil
	}
	if err == nil {
		_ = ch.Close()
	}
	return err
}
