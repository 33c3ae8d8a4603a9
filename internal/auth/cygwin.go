package auth

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
)

// A cygwinSocket is how Cygwin, and so Git for Windows, makes a Unix socket: a file that names a port
// on loopback, and a secret that both ends must show.
type cygwinSocket struct {
	port   uint16
	secret [4]uint32
}

func readCygwinSocket(path string) (s cygwinSocket, ok bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 256 {
		return s, false
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return s, false
	}
	_, err = fmt.Sscanf(string(text), "!<socket >%d s %x-%x-%x-%x", &s.port, &s.secret[0], &s.secret[1], &s.secret[2], &s.secret[3])
	return s, err == nil
}

func (s cygwinSocket) dial(ctx context.Context) (net.Conn, error) {
	addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), s.port)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = s.greet(conn)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the socket file is stale, or %s is no Cygwin socket: %w", addr, err)
	}
	return conn, nil
}

// greet exchanges the secret, and then each end's process, user and group.
func (s cygwinSocket) greet(conn net.Conn) error {
	secret, _ := binary.Append(nil, binary.LittleEndian, s.secret)
	answer, err := exchange(conn, secret)
	if err != nil {
		return err
	}
	if !bytes.Equal(answer, secret) {
		return errors.New("it does not know the secret")
	}
	// A native program has no Cygwin user. The secret is the proof, and ssh-agent takes 0 as well as its own.
	identity, _ := binary.Append(nil, binary.LittleEndian, [3]uint32{uint32(os.Getpid()), 0, 0})
	_, err = exchange(conn, identity)
	return err
}

// exchange sends ours, and reads as many bytes back.
func exchange(conn net.Conn, ours []byte) ([]byte, error) {
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	theirs := make([]byte, len(ours))
	_, err := io.ReadFull(conn, theirs)
	return theirs, err
}
