package transfer

import (
	"encoding/binary"
	"errors"
	"slices"
)

// From the SFTP protocol, version 3. A packet is its length in four bytes, its type, and what that type holds.
const (
	packetOpen  = 3  // ends with the flags of the open, and then the attributes
	packetMkdir = 14 // ends with the attributes
	flagCreate  = 0x08
	hasMode     = 0x04 // in the four bytes of flags that begin the attributes
)

// A requestWriter takes pkg/sftp's requests, and adds a private mode to those that create something.
// That package has no way to give one, and a chmod comes too late for a file that another user has opened.
type requestWriter struct {
	wire *wire
	rest int // what is still to come of the current packet; pkg/sftp makes one Write at a time
}

func (w *requestWriter) Write(p []byte) (int, error) {
	out := p
	if w.rest == 0 && len(p) > 4 {
		w.rest = 4 + int(binary.BigEndian.Uint32(p))
		if p[4] == packetOpen || p[4] == packetMkdir {
			if w.rest != len(p) || binary.BigEndian.Uint32(p[len(p)-4:]) != 0 {
				return 0, errors.New("this version of pkg/sftp writes requests in a way that cannot be made private")
			}
			out = withPrivateMode(p)
		}
	}
	w.rest -= len(p)
	if _, err := w.wire.Write(out); err != nil {
		return 0, err
	}
	return len(p), nil
}

// withPrivateMode takes a whole request to open a file or make a folder, whose attributes are empty.
func withPrivateMode(packet []byte) []byte {
	attributes, mode := len(packet)-4, uint32(0o700)
	if packet[4] == packetOpen {
		if binary.BigEndian.Uint32(packet[attributes-4:])&flagCreate == 0 {
			return packet
		}
		mode = 0o600
	}
	packet = binary.BigEndian.AppendUint32(slices.Clip(packet), mode)
	binary.BigEndian.PutUint32(packet, uint32(len(packet)-4))
	binary.BigEndian.PutUint32(packet[attributes:], hasMode)
	return packet
}

// Close is how pkg/sftp gives up on a session. If the wire has failed, that cause stands.
func (w *requestWriter) Close() error {
	w.wire.end(errBadReply)
	return nil
}
