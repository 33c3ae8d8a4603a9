package sshconn

import (
	"cmp"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/sshdial/sshdial/internal/fault"
)

// Explain says why the connection ended. It matches none of the errors that it quotes:
// an io.EOF or a timeout among them would pass for a clean end or a deadline.
func (t *Transport) Explain(sshErr error) error {
	cause := t.Err()
	if cause == nil || errors.Is(cause, net.ErrClosed) {
		cause = cmp.Or(errors.Unwrap(sshErr), sshErr)
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	text := cause.Error()
	exit, exited := errors.AsType[*fault.ExitError](cause)
	switch farewell, disconnected := DisconnectMessage(sshErr); {
	case disconnected:
		text = "the server hung up saying " + farewell
	case exited:
		text = "ProxyCommand ended: " + exit.Error()
	case t.process != nil && (errors.Is(cause, io.EOF) || errors.Is(cause, syscall.EPIPE)):
		text = "ProxyCommand ended" + t.ProxyWords()
	case errors.Is(cause, io.EOF), errors.Is(cause, io.ErrUnexpectedEOF):
		text = "the other side closed the connection"
	}
	return fault.WithMessage(fault.Clip(text, 2000))
}

// disconnectPrefix begins x/crypto's text for a disconnect message, whose type it does not export.
const disconnectPrefix = "ssh: disconnect, reason "

// isGoodbye reports whether err is the message of a server that has finished, and not one that has met an error.
func isGoodbye(err error) bool {
	const byApplication = "11:"
	return strings.HasPrefix(err.Error(), disconnectPrefix+byApplication)
}

// DisconnectMessage finds the server's parting words in x/crypto's error, quoted.
func DisconnectMessage(err error) (message string, ok bool) {
	_, rest, ok := strings.Cut(err.Error(), disconnectPrefix)
	_, message, _ = strings.Cut(rest, ": ")
	return fault.Clip(message, 200), ok
}

// ProxyWords returns, as the end of a sentence, what a ProxyCommand has said. It may be empty.
func (t *Transport) ProxyWords() string {
	if t.process == nil || len(t.process.Stderr()) == 0 {
		return ""
	}
	return " (ProxyCommand said: " + fault.OneLine(t.process.Stderr()) + ")"
}
