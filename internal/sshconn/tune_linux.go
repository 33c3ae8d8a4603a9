package sshconn

import (
	"net"

	"golang.org/x/sys/unix"
)

// maxUnsent bounds what waits in the socket, and so what a small request queues behind during an upload.
// It does not bound what is in flight, so a long link stays full.
const maxUnsent = 128 << 10

// tune sets a TCP socket up for many streams. It returns a function that acknowledges what has been read
// now, not 40 ms later: a server that leaves Nagle's algorithm on, as sshd 9.2 does, holds back the second
// part of a reply until then.
func tune(conn net.Conn) (quickAck func()) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	set := func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}
