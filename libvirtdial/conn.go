package libvirtdial

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"github.com/sshdial/sshdial/internal/fault"
)

// A daemonConn smooths the end of a conn in two ways.
//
// The daemon hangs up just after its reply to CONNECT_CLOSE, and virt-ssh-helper often exits without passing
// that reply on. It is then supplied here, since the client's Disconnect would fail over a close that worked.
//
// go-libvirt does not close a conn that has ended, and this one would go on holding an SSH connection
// or a local program. So it lets go of them by itself.
type daemonConn struct {
	net.Conn
	release func() error

	mu             sync.Mutex
	sent, received framing
	owed           []byte // the reply to a CONNECT_CLOSE that is still unanswered
	ended          error
	closed         bool
}

func newDaemonConn(conn net.Conn) *daemonConn {
	return &daemonConn{Conn: conn, release: sync.OnceValue(conn.Close)}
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
			c.owed = nil
		}
	})
	if !ends || c.closed {
		return n, err
	}
	if c.ended == nil {
		c.ended = err
		if _, exited := errors.AsType[*fault.ExitError](err); !exited && !errors.Is(err, io.EOF) || !c.received.between() {
			c.owed = nil
		}
	}
	supplied := copy(p[n:], c.owed)
	if c.owed = c.owed[supplied:]; n+supplied > 0 {
		return n + supplied, nil
	}
	return 0, c.ended
}

func (c *daemonConn) Write(p []byte) (int, error) {
	// The end may be read before the write returns, so the call is noted first.
	c.mu.Lock()
	before := c.sent
	if c.ended == nil {
		c.sent.scan(p, func(h header) {
			if h.Program == remoteProgram && h.Procedure == procClose && h.Type == typeCall {
				h.Length, h.Type = headerSize, typeReply
				c.owed = h.encode()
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
	c.sent, c.owed = before, nil
	c.sent.scan(p[:n], func(header) {})
	if !c.closed && errors.Is(c.ended, fault.ErrConnectionLost) {
		err = c.ended
	}
	return n, err
}

func (c *daemonConn) CloseWrite() error { return closeWrite(c.Conn) }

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

func (f *framing) between() bool { return f.filled == 0 && f.body == 0 }
