// Package stream makes an SSH channel or a process behave like a socket, and relays between sockets.
package stream

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// A Carrier moves a Conn's bytes. Any of its calls may block for as long as the peer is silent.
// One goroutine calls Read and one the rest, but Close may come at any time.
type Carrier interface {
	// Read returns io.EOF only for an end that the peer meant.
	io.Reader
	// Write returns syscall.EPIPE when the peer has stopped reading.
	io.Writer
	CloseWrite() error
	// Close returns once the peer has taken what was written, or never will.
	io.Closer
	// Err says, without blocking, why the carrier is broken, if it is.
	Err() error
}

// discardLimit is how much a closed Conn reads and drops while its last bytes wait to be sent. It is far
// more than the buffers on the way can hold, so only a peer that talks and never listens reaches it.
const discardLimit = 64 << 20

// Conn is a net.Conn over a Carrier. As the kernel does for a socket, it keeps a bounded queue each way,
// and only its own goroutines touch the carrier. That is what lets deadlines and Close interrupt a caller.
type Conn struct {
	carrier       Carrier
	local, remote net.Addr
	onDone        func()
	done          chan struct{}

	writeTurn sync.Mutex // keeps concurrent Writes whole

	mu                          sync.Mutex
	readable, writable, drained sync.Cond
	readDeadline, writeDeadline deadline
	in, out                     queue
	readErr, writeErr           error
	sending                     bool // the send goroutine is running
	writeClosed, sentEOF        bool
	closed                      bool
	openHalves                  int
	backlog                     Backlog
}

// Backlog tells how far a Conn's writes have come.
type Backlog struct {
	Accepted int64 // by Write
	Sent     int64 // to the carrier
	Answered bool  // the peer has spoken since the latest Write
	Told     bool  // Read or Write has returned the carrier's failure
}

// New starts a Conn. onDone, which may be nil, is called after Done is closed.
func New(carrier Carrier, local, remote net.Addr, onDone func()) *Conn {
	c := &Conn{carrier: carrier, local: local, remote: remote, onDone: onDone, done: make(chan struct{}), openHalves: 2}
	c.readable.L, c.writable.L, c.drained.L = &c.mu, &c.mu, &c.mu
	go c.receive()
	return c
}

// receive fills the inbound queue. After Close it discards, since a peer that cannot write may never read.
func (c *Conn) receive() {
	defer c.endHalf()
	for size, discarded := smallChunk, 0; ; {
		next := newChunk(size)
		n, err := c.carrier.Read(next.buf)
		next.end, size = n, next.sizeAfter(n)

		c.mu.Lock()
		if n > 0 && !c.closed {
			c.in.push(next)
			c.backlog.Answered = true
		} else {
			next.release()
			if discarded += n; discarded > discardLimit && discarded-n <= discardLimit {
				go c.carrier.Close()
			}
		}
		c.readErr = err
		c.readable.Broadcast()
		for err == nil && c.in.full() {
			c.drained.Wait()
		}
		c.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(p) == 0 && !c.closed {
		return 0, nil
	}
	if err := c.awaitInput(); err != nil {
		return 0, err
	}
	n := c.in.take(p)
	c.drained.Signal()
	return n, nil
}

// WriteTo lets io.Copy go without a buffer of its own.
func (c *Conn) WriteTo(w io.Writer) (total int64, err error) {
	for {
		c.mu.Lock()
		if err := c.awaitInput(); err != nil {
			c.mu.Unlock()
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return total, err
		}
		next := c.in.pop()
		c.drained.Signal()
		c.mu.Unlock()

		n, err := w.Write(next.bytes())
		if err == nil && n < len(next.bytes()) {
			err = io.ErrShortWrite
		}
		next.release()
		if total += int64(n); err != nil {
			return total, err
		}
	}
}

// awaitInput returns nil once the inbound queue holds something.
func (c *Conn) awaitInput() error {
	for {
		if err := c.readInterrupted(); err != nil || !c.in.empty() {
			return err
		}
		if c.readErr != nil {
			c.backlog.Told = c.backlog.Told || !errors.Is(c.readErr, io.EOF)
			return c.readErr
		}
		c.readable.Wait()
	}
}

func (c *Conn) readInterrupted() error {
	switch {
	case c.closed:
		return c.closedError("read")
	case c.readDeadline.passed():
		return c.opError("read", os.ErrDeadlineExceeded)
	}
	return nil
}

// Write implements net.Conn. The bytes that it counts are sent even if Close follows at once.
func (c *Conn) Write(p []byte) (n int, err error) {
	c.writeTurn.Lock()
	defer c.writeTurn.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.writeRefused(); err != nil {
			return n, err
		}
		if put := c.out.put(p[n:]); put > 0 {
			n += put
			c.backlog.Accepted += int64(put)
			c.backlog.Answered = false
			c.startSending()
		}
		if n == len(p) {
			return n, nil
		}
		c.writable.Wait()
	}
}

func (c *Conn) writeRefused() error {
	switch {
	case c.closed:
		return c.closedError("write")
	case c.writeDeadline.passed():
		return c.opError("write", os.ErrDeadlineExceeded)
	case c.writeClosed || errors.Is(c.writeErr, syscall.EPIPE):
		return c.opError("write", syscall.EPIPE)
	}
	err := cmp.Or(c.writeErr, c.carrier.Err())
	c.backlog.Told = c.backlog.Told || err != nil
	return err
}

func (c *Conn) startSending() {
	if !c.sending {
		c.sending = true
		go c.send()
	}
}

// send empties the outbound queue and then passes on CloseWrite and Close. An idle Conn does without it.
func (c *Conn) send() {
	c.mu.Lock()
	for {
		switch {
		case !c.out.empty():
			c.sendChunk()
		case c.writeClosed && !c.sentEOF:
			c.sentEOF = true
			c.mu.Unlock()
			_ = c.carrier.CloseWrite() // a broken carrier shows in Read
			c.mu.Lock()
		case c.closed:
			c.mu.Unlock()
			_ = c.carrier.Close()
			c.endHalf()
			return
		default:
			c.sending = false
			c.mu.Unlock()
			return
		}
	}
}

// sendChunk is called with the lock held, and lets go of it while it writes.
func (c *Conn) sendChunk() {
	next := c.out.pop()
	c.writable.Broadcast()
	c.mu.Unlock()
	n, err := c.carrier.Write(next.bytes())
	next.release()
	c.mu.Lock()
	c.backlog.Sent += int64(n)
	if err != nil {
		c.writeErr = err
		c.out.clear()
		c.writable.Broadcast()
	}
}

// CloseWrite ends the outbound stream after what has been written. Reading goes on.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.closedError("close")
	}
	c.writeClosed = true
	c.writable.Broadcast()
	c.startSending()
	return c.carrier.Err()
}

// Close returns at once. What Write accepted goes on being sent.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.closedError("close")
	}
	c.closed, c.writeClosed = true, true
	c.in.clear()
	c.readDeadline.set(time.Time{}, &c.readable)
	c.writeDeadline.set(time.Time{}, &c.writable)
	c.readable.Broadcast()
	c.writable.Broadcast()
	c.drained.Signal()
	c.startSending()
	return nil
}

// Abort is Close for a caller that is owed no delivery.
func (c *Conn) Abort() {
	c.mu.Lock()
	c.out.clear()
	c.backlog.Accepted = 0
	c.sentEOF = true
	if c.sending && !c.closed {
		go c.carrier.Close() // interrupts a blocked write
	}
	c.mu.Unlock()
	_ = c.Close()
}

func (c *Conn) endHalf() {
	c.mu.Lock()
	c.openHalves--
	done := c.openHalves == 0
	c.mu.Unlock()
	if !done {
		return
	}
	close(c.done)
	if c.onDone != nil {
		c.onDone()
	}
}

// Done is closed once the Conn is closed and has let go of the carrier.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Backlog tells how far the writes have come.
func (c *Conn) Backlog() Backlog {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.backlog
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

func (c *Conn) closedError(op string) error { return c.opError(op, net.ErrClosed) }

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: c.remote.Network(), Addr: c.remote, Err: err}
}
