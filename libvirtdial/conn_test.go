package libvirtdial

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/fault"
)

// scriptedConn swallows writes, and gives its input byte by byte.
type scriptedConn struct {
	net.Conn
	input  io.Reader
	closes int
}

func (c *scriptedConn) Read(p []byte) (int, error)  { return iotest.OneByteReader(c.input).Read(p) }
func (c *scriptedConn) Write(p []byte) (int, error) { return len(p), nil }
func (c *scriptedConn) Close() error {
	c.closes++
	return nil
}

func TestOnlyALostReplyToCloseIsSupplied(t *testing.T) {
	t.Parallel()
	packet := func(procedure, kind uint32, body []byte) []byte {
		h := header{Length: uint32(headerSize + len(body)), Program: remoteProgram, Version: 1, Procedure: procedure, Type: kind, Serial: 9}
		return append(h.encode(), body...)
	}
	call, reply, event := packet(procClose, typeCall, nil), packet(procClose, typeReply, nil), packet(318, 2, []byte("body"))
	exit := &fault.ExitError{Status: 1}
	for name, c := range map[string]struct {
		sent, received, want []byte
		end                  error
	}{
		"lost by the helper":  {call, event, slices.Concat(event, reply), exit},
		"answered":            {call, reply, reply, exit},
		"never asked":         {packet(procAuthList, typeCall, call), event, event, exit},
		"cut within a packet": {call, event[:30], event[:30], exit},
		"SSH connection lost": {call, event, event, fault.ErrConnectionLost},
	} {
		under := &scriptedConn{input: io.MultiReader(bytes.NewReader(c.received), iotest.ErrReader(c.end))}
		conn := newDaemonConn(under, "kvm", func(error) {})
		for piece := range slices.Chunk(c.sent, 5) {
			_, err := conn.Write(piece)
			require.NoError(t, err)
		}

		got, err := io.ReadAll(iotest.OneByteReader(conn))
		assert.Equal(t, c.want, got, name)
		assert.ErrorIs(t, err, c.end, name)
		assert.Equal(t, 1, under.closes, "the end releases the conn")
		require.NoError(t, conn.Close())
		assert.Equal(t, 1, under.closes)
	}
}
