package sshconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

const (
	// closeWait is how long a server may take to close a channel after us before the channel counts as abandoned.
	closeWait = 2 * time.Second

	// teardownGap covers the moment in which x/crypto, having met a message that breaks the protocol,
	// has closed the channels and not yet the socket. No other failure looks like a clean close for even a moment.
	teardownGap = time.Millisecond

	// maxPacket is the most that x/crypto puts in one packet.
	maxPacket = 32 << 10
)

// A channel is a remote.Stream. x/crypto ends every channel with a clean EOF when the connection breaks,
// before it tells anyone why. So an end counts only once x/crypto is seen to go on reading the socket.
type channel struct {
	raw  ssh.Channel
	conn *Conn
	exit exit // only a session gets one

	sawEOF   chan struct{} // tells watch that a reader has met the end, while the socket was still being read
	eofKnown chan struct{} // closed once eofErr is set
	eofErr   error         // nil if the server meant the end
	ended    chan struct{} // closed once endErr is set
	endErr   error

	watchEnd sync.Once
	closed   atomic.Bool
}

// newChannel takes over one count in Transport.channels.
func (c *Conn) newChannel(raw ssh.Channel, requests <-chan *ssh.Request) *channel {
	ch := &channel{raw: raw, conn: c, sawEOF: make(chan struct{}, 1), eofKnown: make(chan struct{}), ended: make(chan struct{})}
	ch.exit.known = make(chan struct{})
	go ch.watch(requests)
	return ch
}

// open fails with an *ssh.OpenChannelError, remote.ErrNoRoom, the context's cause, or the reason why the connection
// has ended. answered, which may be nil, is called when the server has answered, which may be after open has given up.
func (c *Conn) open(ctx context.Context, kind string, payload []byte, answered func()) (*channel, error) {
	if answered == nil {
		answered = func() {}
	}
	if c.transport.channels.Add(1) > c.channelLimit() {
		c.transport.channels.Add(-1)
		answered()
		return nil, &fault.Error{
			Err:  fault.WithMessage(fmt.Sprintf("under RekeyLimit a connection takes only %d streams", rekeyChannels), remote.ErrNoRoom),
			Hint: "keep fewer open at once, or raise RekeyLimit",
		}
	}
	finished := make(chan struct{})
	ch, err := call(ctx, c, func() (*channel, error) {
		defer close(finished)
		defer answered()
		c.awaitKeys()
		raw, requests, err := c.ssh.OpenChannel(kind, payload)
		if err == nil {
			return c.newChannel(raw, requests), nil
		}
		c.transport.channels.Add(-1)
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			return nil, err
		}
		return nil, c.waitForCause(err)
	}, func(late *channel) { _ = late.Close() })
	if err != nil && !await.IsClosed(finished) {
		go c.countAbandoned(finished)
	}
	return ch, err
}

// countAbandoned counts one piece of abandoned work until freed is closed.
func (c *Conn) countAbandoned(freed <-chan struct{}) {
	c.abandoned.Add(1)
	defer c.abandoned.Add(-1)
	select {
	case <-freed:
	case <-c.Done():
	}
}

// watch answers the server's requests, and decides whether the channel's EOF and its close were the server's.
func (ch *channel) watch(requests <-chan *ssh.Request) {
	sawEOF := ch.sawEOF
	for open := true; open; {
		select {
		case request, ok := <-requests:
			if open = ok; ok {
				ch.handle(request)
			}
		case <-sawEOF:
			// A failure closes requests together with the EOF. While that is open, the server sent the EOF.
			if open = ch.handleQueued(requests); open {
				close(ch.eofKnown)
			}
			sawEOF = nil
		case <-ch.conn.stopped:
			ch.handleQueued(requests)
			open = false
		}
	}
	ch.endErr = ch.conn.confirmClose()
	if !await.IsClosed(ch.eofKnown) {
		ch.eofErr = ch.endErr
		close(ch.eofKnown)
	}
	ch.exit.endWait()
	ch.conn.transport.channels.Add(-1)
	close(ch.ended)
}

// handleQueued handles the requests that have come, and reports whether more can.
func (ch *channel) handleQueued(requests <-chan *ssh.Request) (open bool) {
	for {
		select {
		case request, ok := <-requests:
			if !ok {
				return false
			}
			ch.handle(request)
		default:
			return true
		}
	}
}

func (ch *channel) handle(request *ssh.Request) {
	ch.exit.note(request)
	_ = request.Reply(false, nil)
}

// confirmClose returns nil if a channel that x/crypto has closed was closed by the server, and else why the connection ended.
func (c *Conn) confirmClose() error {
	if c.transport.readsOn(c.Done()) {
		c.transport.awaitWrite() // which can hold x/crypto up while it closes the channels
		time.Sleep(teardownGap)
		if !await.IsClosed(c.transport.closed) {
			return nil
		}
	}
	<-c.Done()
	return c.Err()
}

// confirmEOF is for a reader that has met the end of a stream. It returns io.EOF, or why the connection ended.
func (ch *channel) confirmEOF() error {
	if !await.IsClosed(ch.eofKnown) && ch.conn.transport.readsOn(ch.conn.Done()) {
		runtime.Gosched() // lets a failure that has just woken this reader go on to close the requests
		select {
		case ch.sawEOF <- struct{}{}:
		default:
		}
	}
	<-ch.eofKnown
	return cmp.Or(ch.eofErr, io.EOF)
}

func (ch *channel) Read(p []byte) (int, error) { return ch.readFrom(ch.raw, p) }

// readFrom reads the output or the errors, which end together.
func (ch *channel) readFrom(r io.Reader, p []byte) (int, error) {
	ch.conn.awaitKeys()
	// An error that comes with data is left for the next call to find.
	if n, err := r.Read(p); n > 0 || err == nil {
		ch.conn.data.Add(int64(n))
		return n, nil
	}
	return 0, ch.confirmEOF()
}

// WatchEnd implements stream.EndWatcher. The stream of errors is empty, so it ends as soon as the server's EOF
// arrives, however much output is unread.
func (ch *channel) WatchEnd() {
	ch.watchEnd.Do(func() {
		go func() {
			for buf := make([]byte, 64); ; {
				if _, err := ch.readFrom(ch.raw.Stderr(), buf); err != nil {
					return
				}
			}
		}()
	})
}

func (ch *channel) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		piece := p[n:]
		if ch.conn.transport.rekey != nil {
			piece = piece[:min(len(piece), maxPacket)] // so that each packet passes the gate
			ch.conn.awaitKeys()
		}
		var written int
		written, err = ch.raw.Write(piece)
		n += written
	}
	if err == nil {
		return n, nil
	}
	if !ch.closed.Load() {
		<-ch.ended
		if ch.endErr != nil {
			return n, ch.endErr
		}
	}
	return n, syscall.EPIPE
}

func (ch *channel) CloseWrite() error {
	ch.conn.awaitKeys()
	return ch.raw.CloseWrite()
}

// Close implements remote.Stream.
func (ch *channel) Close() error {
	if ch.closed.Swap(true) || await.IsClosed(ch.ended) {
		return nil
	}
	go func() {
		ch.conn.awaitKeys()
		_ = ch.raw.Close()
		if !await.Within(closeWait, ch.ended) {
			ch.conn.countAbandoned(ch.ended)
		}
	}()
	return nil
}

func (ch *channel) Err() error { return ch.conn.Err() }

// Ended implements remote.Stream.
func (ch *channel) Ended() <-chan struct{} { return ch.ended }

// EndErr implements remote.Stream.
func (ch *channel) EndErr() error { return ch.endErr }
