//go:build unix

package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// SyscallConn serves connection pools, such as those of MySQL and Redis drivers, that look for a dead idle
// connection with a non-blocking read of its descriptor. A channel has none, so each callback is lent one
// end of a socket pair that holds the stream's next bytes, or its end. What the callback reads is
// consumed, what it leaves stays, and what it writes is sent. Ordinary reads and writes pay nothing for this.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return rawConn{c}, nil }

type rawConn struct{ *Conn }

// rawLoan is how many bytes a callback sees at once; any socket buffer holds them.
const rawLoan = 2048

// Control fails, since what it is used for, such as asking for the peer's credentials or setting an option,
// would be answered by the lent socket and not by the real one on the server.
func (c rawConn) Control(func(fd uintptr)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.closedError("raw-control")
	}
	return c.opError("raw-control", fmt.Errorf("%w: a conn through SSH has no socket of its own", errors.ErrUnsupported))
}

func (c rawConn) Read(f func(fd uintptr) bool) error {
	for done, ended := false, false; ; {
		err := withSocketPair(func(lent, kept int) error {
			seen, err := c.lendInput(kept)
			if err != nil {
				return err
			}
			done = f(uintptr(lent))
			left, _ := syscall.Read(lent, make([]byte, rawLoan))
			c.consume(seen - max(left, 0))
			return nil
		})
		if err != nil || done {
			return err
		}
		c.mu.Lock()
		err = c.awaitInput()
		c.mu.Unlock()
		if err != nil && ended {
			return err
		}
		// The next round shows the callback how the stream ended.
		ended = err != nil
	}
}

// lendInput copies the next bytes, or the end of the stream, into a socket.
func (c rawConn) lendInput(fd int) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.readInterrupted(); err != nil {
		return 0, err
	}
	switch {
	case !c.in.empty():
		next := c.in.head.bytes()
		n, err := syscall.Write(fd, next[:min(len(next), rawLoan)])
		return n, os.NewSyscallError("write", err)
	case errors.Is(c.readErr, io.EOF):
		return 0, os.NewSyscallError("shutdown", syscall.Shutdown(fd, syscall.SHUT_WR))
	case c.readErr != nil:
		return 0, c.readErr
	}
	return 0, c.carrier.Err()
}

func (c rawConn) consume(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n > 0 && !c.in.empty() {
		c.in.skip(min(n, len(c.in.head.bytes())))
		c.consumed()
	}
}

func (c rawConn) Write(f func(fd uintptr) bool) error {
	return withSocketPair(func(lent, kept int) error {
		buf := make([]byte, rawLoan)
		for done := false; !done; {
			if _, err := c.Conn.Write(nil); err != nil {
				return err
			}
			done = f(uintptr(lent))
			for {
				n, _ := syscall.Read(kept, buf)
				if n <= 0 {
					break
				}
				if _, err := c.Conn.Write(buf[:n]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func withSocketPair(use func(lent, kept int) error) error {
	fds, err := SocketPair()
	if err != nil {
		return err
	}
	defer syscall.Close(fds[0])
	defer syscall.Close(fds[1])
	if err := errors.Join(syscall.SetNonblock(fds[0], true), syscall.SetNonblock(fds[1], true)); err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	return use(fds[0], fds[1])
}

// SocketPair returns two connected descriptors that no child process inherits.
func SocketPair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return fds, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return fds, nil
}
