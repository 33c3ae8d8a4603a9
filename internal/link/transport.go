package link

import (
	"bytes"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/stream"
)

// maxOpening bounds the record of what a server sent first. A key exchange fits many times over.
const maxOpening = 64 << 10

// A transport is the byte stream under one SSH connection. It remembers what x/crypto throws away:
// the first error, the server's opening words, and whether anything is still arriving.
type transport struct {
	net.Conn
	process  *stream.Process // a ProxyCommand
	quickAck func()          // nil where there is no such thing

	ahead    readAhead
	caughtUp bool // the last read emptied the socket

	received, written atomic.Int64
	failure           atomic.Pointer[error]

	mu        sync.Mutex
	opening   []byte
	recording atomic.Bool
}

func newTransport(conn net.Conn) *transport {
	t := &transport{Conn: conn, quickAck: tune(conn)}
	t.recording.Store(true)
	return t
}

func (t *transport) Read(p []byte) (int, error) { return t.ahead.read(p, t.receive) }

func (t *transport) receive(p []byte) (int, error) {
	// The acknowledgement waits until now, so that it does not hold up the bytes that it is for.
	if t.caughtUp && t.quickAck != nil {
		t.quickAck()
	}
	n, err := t.Conn.Read(p)
	t.caughtUp = n < len(p)
	t.received.Add(int64(n))
	if t.recording.Load() {
		t.mu.Lock()
		t.opening = append(t.opening, p[:min(n, maxOpening-len(t.opening))]...)
		t.mu.Unlock()
	}
	if err != nil {
		t.fail(err)
	}
	return n, err
}

func (t *transport) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.written.Add(int64(n))
	if err != nil {
		t.fail(err)
	}
	return n, err
}

// Close works at once and locally, also over a jump host that has died.
func (t *transport) Close() error {
	t.fail(net.ErrClosed)
	if conn, ok := t.Conn.(*stream.Conn); ok {
		conn.Abort()
		return nil
	}
	return t.Conn.Close()
}

// release closes the transport and waits for its ProxyCommand to be gone.
func (t *transport) release() {
	_ = t.Close()
	if t.process != nil {
		t.process.Stop()
	}
}

func (t *transport) fail(err error) { t.failure.CompareAndSwap(nil, &err) }

// err returns the first failure. It is net.ErrClosed when this side gave up first.
func (t *transport) err() error {
	if err := t.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// forgetOpening ends the recording and frees it.
func (t *transport) forgetOpening() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recording.Store(false)
	t.opening = nil
}

// greeting splits what the server sent first at its version line, which is empty if none came.
func (t *transport) greeting() (before, version, after []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start := 0
	for line := range bytes.Lines(t.opening) {
		if bytes.HasPrefix(line, []byte("SSH-")) {
			return t.opening[:start], bytes.TrimSpace(line), t.opening[start+len(line):]
		}
		start += len(line)
	}
	return t.opening, nil, nil
}

// hostProof returns the host key and its signature from the first key exchange, which is in the clear.
// An agent wants them for session-bind, and x/crypto does not hand them out.
func (t *transport) hostProof() (key, signature []byte) {
	const msgNewKeys, msgKexReply, msgGroupExchangeReply = 21, 31, 33
	_, _, packets := t.greeting()
	for len(packets) > 5 && packets[5] != msgNewKeys {
		length, padding := uint64(binary.BigEndian.Uint32(packets)), uint64(packets[4])
		if length > uint64(len(packets)-4) || length < padding+2 {
			break
		}
		payload := packets[5 : 4+length-padding]
		var reply struct{ HostKey, Ephemeral, Signature []byte }
		if (payload[0] == msgKexReply || payload[0] == msgGroupExchangeReply) && ssh.Unmarshal(payload[1:], &reply) == nil {
			return bytes.Clone(reply.HostKey), bytes.Clone(reply.Signature)
		}
		packets = packets[4+length:]
	}
	return nil, nil
}
