package link

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
)

// A channel is a stream.Carrier that tells a clean end from a lost connection.
type channel struct {
	ssh.Channel
	client  *client
	exit    exit
	gone    chan struct{} // closed when the server has closed its side, or the connection has ended
	closing atomic.Bool
	written atomic.Int64
	spoke   atomic.Bool // the last data went from us to the server
}

func (c *client) newChannel(ch ssh.Channel, requests <-chan *ssh.Request) *channel {
	wrapped := &channel{Channel: ch, client: c, exit: exit{known: make(chan struct{})}, gone: make(chan struct{})}
	go func() {
		defer close(wrapped.gone)
		for request := range requests {
			wrapped.exit.note(request)
			_ = request.Reply(false, nil)
		}
	}()
	return wrapped
}

// open fails with an *ssh.OpenChannelError, the context's cause, or the reason why the client has ended.
func (c *client) open(ctx context.Context, kind string, payload []byte) (*channel, error) {
	ch, err := await.Call(ctx, 0, func() (*channel, error) {
		ch, requests, err := c.conn.OpenChannel(kind, payload)
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			return nil, err
		}
		if err != nil {
			return nil, c.broke(err)
		}
		return c.newChannel(ch, requests), nil
	}, func(late *channel) { _ = late.Close() })
	if err != nil && ctx.Err() != nil {
		return nil, await.Cause(ctx)
	}
	return ch, err
}

func (ch *channel) Read(p []byte) (int, error) {
	if n, more := ch.read(p); more {
		return n, nil
	}
	return 0, ch.ended(io.EOF)
}

// read leaves an error that comes with data for the next call to find.
func (ch *channel) read(p []byte) (n int, more bool) {
	n, err := ch.Channel.Read(p)
	if n > 0 {
		ch.spoke.Store(false)
	}
	return n, n > 0 || err == nil
}

func (ch *channel) Write(p []byte) (int, error) {
	ch.spoke.Store(true)
	n, err := ch.Channel.Write(p)
	ch.written.Add(int64(n))
	if err != nil {
		err = ch.ended(syscall.EPIPE)
	}
	return n, err
}

// ended returns clean if the server ended the channel, and else why the connection broke.
func (ch *channel) ended(clean error) error {
	if ch.closing.Load() {
		return clean // nobody is listening
	}
	if err := ch.client.confirm(); err != nil {
		return err
	}
	return clean
}

// Close waits for the server's close, which sshd sends once it has passed on all that was written.
func (ch *channel) Close() error {
	ch.closing.Store(true)
	ch.client.channelCloses.Add(1)
	_ = ch.Channel.Close()
	<-ch.gone
	if ch.spoke.Load() {
		return ch.client.confirm()
	}
	return nil
}

func (ch *channel) Err() error { return ch.client.err() }

// Broken is closed once Err has something to say.
func (ch *channel) Broken() <-chan struct{} { return ch.client.dead }
