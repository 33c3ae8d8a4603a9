package sshconn

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/crypto/ssh"
)

// maxOpening bounds the record of what a server sent first. A key exchange fits many times over.
const maxOpening = 64 << 10

// recordOpening keeps what the server sends before the login is complete.
func (t *Transport) recordOpening(p []byte) {
	if !t.recording.Load() {
		return
	}
	t.openingMu.Lock()
	defer t.openingMu.Unlock()
	t.opening = append(t.opening, p[:min(len(p), maxOpening-len(t.opening))]...)
}

// forgetOpening ends the recording and frees it.
func (t *Transport) forgetOpening() {
	t.openingMu.Lock()
	defer t.openingMu.Unlock()
	t.recording.Store(false)
	t.opening = nil
}

// Greeting splits what the server sent first at its version line, which is empty if none came.
func (t *Transport) Greeting() (before, version, after []byte) {
	t.openingMu.Lock()
	defer t.openingMu.Unlock()
	start := 0
	for line := range bytes.Lines(t.opening) {
		if bytes.HasPrefix(line, []byte("SSH-")) {
			return t.opening[:start], bytes.TrimSpace(line), t.opening[start+len(line):]
		}
		start += len(line)
	}
	return t.opening, nil, nil
}

// HostProof returns the host key and its signature from the first key exchange, which is in the clear.
// An agent wants them for session-bind, and x/crypto does not hand them out.
func (t *Transport) HostProof() (key, signature []byte) {
	const msgNewKeys, msgKexReply, msgGroupExchangeReply = 21, 31, 33
	_, _, packets := t.Greeting()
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
