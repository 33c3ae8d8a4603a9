package libvirtdial

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/sshdial/sshdial/internal/fault"
)

// A daemonConn smooths the end of a conn in three ways.
//
// The daemon hangs up just after its reply to CONNECT_CLOSE, and virt-ssh-helper often exits without passing
// that reply on. It is then supplied here, since the client's Disconnect would fail over a close that worked.
//
// go-libvirt does not close a conn that has ended, and this one would go on holding an SSH connection
// or a local program. So it lets go of them by itself.
//
// go-libvirt drops the error that ends its reading, and reads on for ever if that is a temporary one,
// as TCP's timeout is. So a loss is reported to onLoss, and never reads as temporary.
type daemonConn struct {
	net.Conn
	host    string
	release func() error
	onLoss  func(cause error) // called once, with mu held, before Read returns the end

	mu             sync.Mutex // guards the fields below
	sent, received framing
	closeReply     []byte // the reply to a CONNECT_CLOSE that is still unanswered
	ended          error  // what Read returns from now on
	closeRequested bool   // the client has asked for the end
	closed         bool
}

func newDaemonConn(conn net.Conn, host string, onLoss func(error)) *daemonConn {
	return &daemonConn{Conn: conn, host: host, release: sync.OnceValue(conn.Close), onLoss: onLoss}
}

func (c *daemonConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	ends := err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
	if ends {
		defer c.release() //nolint:errcheck // Close reports it
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received.scan(p[:n], func(h header) {
		if h.Program == remoteProgram && h.Procedure == procClose {
			c.closeReply = nil
		}
	})
	if !ends || c.closed {
		return n, err
	}
	if c.ended == nil {
		c.noteEnd(err)
	}
	supplied := copy(p[n:], c.closeReply)
	c.closeReply = c.closeReply[supplied:]
	if n+supplied > 0 {
		return n + supplied, nil
	}
	return 0, c.ended
}

// noteEnd records the first error that ended reading. c.mu must be held.
func (c *daemonConn) noteEnd(err error) {
	_, exited := errors.AsType[*fault.ExitError](err)
	orderly := exited || errors.Is(err, io.EOF)
	if !orderly || !c.received.atPacketBoundary() {
		c.closeReply = nil
	}
	c.ended = err
	if errors.Is(err, net.ErrClosed) { // the Dialer was closed
		return
	}
	loss := c.asLoss(err)
	if !orderly {
		c.ended = loss
	}
	if !c.closeRequested {
		c.onLoss(loss)
	}
}

// asLoss gives the end of any transport the form in which SSH reports a loss.
func (c *daemonConn) asLoss(err error) error {
	if errors.Is(err, fault.ErrConnectionLost) {
		return err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	loss := fault.At(fault.Connect, c.host, err)
	loss.Stage, loss.Hint = fault.Connect, "the next dial connects again"
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		loss.Err, loss.Hint = errors.New("the daemon hung up"), "it may have been stopped or restarted: see its log"
	}
	loss.Err = fmt.Errorf("%w: %w", fault.ErrConnectionLost, loss.Err)
	return loss
}

func (c *daemonConn) Write(p []byte) (int, error) {
	// The end may be read before the write returns, so the call is noted first.
	c.mu.Lock()
	before := c.sent
	if c.ended == nil {
		c.sent.scan(p, func(h header) {
			if h.Program == remoteProgram && h.Procedure == procClose && h.Type == typeCall {
				h.Length, h.Type = headerSize, typeReply
				c.closeReply, c.closeRequested = h.encode(), true
			}
		})
	}
	c.mu.Unlock()

	n, err := c.Conn.Write(p)
	if err == nil {
		return n, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent, c.closeReply = before, nil
	c.sent.scan(p[:n], func(header) {})
	if !c.closed && errors.Is(c.ended, fault.ErrConnectionLost) {
		err = c.ended
	}
	return n, err
}

func (c *daemonConn) CloseWrite() error {
	c.mu.Lock()
	c.closeRequested = true
	c.mu.Unlock()
	return closeWrite(c.Conn)
}

func (c *daemonConn) Close() error {
	c.mu.Lock()
	ended := c.ended != nil
	c.closed = true
	c.mu.Unlock()
	if err := c.release(); !ended {
		return err
	}
	return nil // TLS cannot say goodbye to a peer that has gone
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// framing follows the packets in one direction of a conn.
type framing struct {
	header [headerSize]byte
	filled int   // bytes of header
	body   int64 // bytes to come before the next header
}

// scan passes over the next bytes, and calls seen for each header that they complete.
func (f *framing) scan(p []byte, seen func(header)) {
	for len(p) > 0 {
		skipped := min(f.body, int64(len(p)))
		taken := copy(f.header[f.filled:], p[skipped:])
		p, f.body, f.filled = p[int(skipped)+taken:], f.body-skipped, f.filled+taken
		if f.filled == headerSize {
			h := decodeHeader(f.header[:])
			f.filled, f.body = 0, max(0, int64(h.Length)-headerSize)
			seen(h)
		}
	}
}

func (f *framing) atPacketBoundary() bool { return f.filled == 0 && f.body == 0 }
