package openssh

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadReply(f *testing.F) {
	f.Add(message{}.number(msgHello).number(muxVersion).text("name").text("value").framed())
	f.Add(newRequest(msgFailure).text("Session open refused by peer").framed())
	f.Add(newRequest(msgDenied).number(1 << 31).framed())
	f.Add(newRequest(msgExit).number(7).framed())
	f.Add(newRequest(msgAlive).framed())
	f.Add([]byte("SSH-2.0-OpenSSH_9.2\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		input := bytes.NewReader(data)
		got, err := readReply(input)
		if err != nil {
			require.Zero(t, got)
			return
		}
		taken := data[:len(data)-input.Len()]
		require.Equal(t, message(taken[4:]).framed(), taken, "exactly one message is read")
		require.Contains(t, string(taken), got.reason)
		_, err = readReply(bytes.NewReader(taken[:len(taken)-1]))
		require.Error(t, err, "a message that is cut short")
	})
}
