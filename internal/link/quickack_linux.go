package link

import (
	"net"

	"golang.org/x/sys/unix"
)

// quickAcker returns a function that acknowledges what has been read now, not 40 ms later. Servers that
// leave Nagle's algorithm on, as sshd 9.2 does, hold back the second part of a reply until then.
func quickAcker(conn net.Conn) func() {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	set := func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}
