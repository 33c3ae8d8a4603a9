//go:build unix

package openssh

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

// A muxSession is a command that a master runs.
type muxSession struct{ *muxStream }

// OpenSession sends nothing, since a master opens a session and starts its command in one step.
func (m *master) OpenSession(context.Context) (remote.Session, error) {
	s, err := m.reserveStream(sessionStreams)
	if err != nil {
		return nil, err
	}
	return muxSession{s}, nil
}

// Start returns before the server has accepted the command. A refusal shows as a failure with no status.
func (s muxSession) Start(ctx context.Context, cmd remote.Command) error {
	// A master sends no signal, uses its own agent, and does not wait to see a variable or a terminal refused.
	if cmd.NeedsSignals || cmd.Agent != "" || len(cmd.Env) > 0 || cmd.Terminal != nil {
		return remote.ErrNeedsLogin
	}
	texts := append([]string{cmp.Or(cmd.Subsystem, cmd.Line)}, s.master.hop.Settings.Env...)
	request := sessionRequest(cmd.Subsystem != "", texts)
	if len(request) > maxMessage || slices.ContainsFunc(texts, isUnsafeText) {
		return remote.ErrNeedsLogin
	}
	err := s.open(ctx, request)
	if errors.Is(err, errRefused) {
		return remote.ErrNoRoom
	}
	return err
}

// sessionRequest asks for a command. texts are its line or subsystem, and then its variables.
func sessionRequest(subsystem bool, texts []string) message {
	const terminal, x11, agent = false, false, false
	request := newRequest(msgNewSession).text("").flag(terminal).flag(x11).flag(agent).flag(subsystem).number(noEscape).text("")
	for _, text := range texts {
		request = request.text(text)
	}
	return request
}

// isUnsafeText reports whether the master or some server would hang up over text. Which server this is, is not known.
func isUnsafeText(text string) bool {
	return len(text) > remote.Server{Software: remote.Dropbear}.MaxString() || strings.ContainsRune(text, 0)
}

func (s muxSession) Stderr() io.Reader { return quietEnd{s.stderr} }

// quietEnd reads every failure as the end, since the command's output reports a loss.
type quietEnd struct{ io.Reader }

func (r quietEnd) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func (s muxSession) Exited() <-chan struct{} { return s.exited }

// Exit knows a status of -1 for a command that the server ended without one, as it does after a signal.
func (s muxSession) Exit() (fault.ExitError, bool) {
	if status := s.status.Load(); status != nil {
		return *status, true
	}
	return fault.ExitError{Status: -1}, false
}

func (muxSession) Signal(context.Context, string) error { return remote.ErrSignalRefused }

// Resize does nothing, since the session has no terminal.
func (muxSession) Resize(remote.WindowSize) {}
