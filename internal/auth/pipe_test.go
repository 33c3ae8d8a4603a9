package auth

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHalfClosedPipeGivesTheAnswersThatAreDueAndThenEnds(t *testing.T) {
	const request = "\x00\x00\x00\x01\x0b"
	answer := "\x00\x00\x01\x00" + strings.Repeat("\x00", 256)
	for sent, answers := range map[string]int{"": 0, request: 1, request + request + request[:4]: 2} {
		ours, theirs := net.Pipe()
		left := make(chan struct{})
		go func() {
			defer close(left)
			_, _ = io.ReadFull(theirs, make([]byte, len(sent)))
			for range answers {
				_, _ = io.WriteString(theirs, answer)
			}
			_, _ = io.Copy(io.Discard, theirs)
		}()
		pipe := &agentPipe{Conn: ours}

		_, err := io.Copy(pipe, iotest.OneByteReader(strings.NewReader(sent)))
		require.NoError(t, err)
		require.NoError(t, pipe.CloseWrite())
		got, err := io.ReadAll(iotest.OneByteReader(pipe))

		require.NoError(t, err)
		assert.Equal(t, strings.Repeat(answer, answers), string(got))
		<-left
	}
}
