package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

// statusWait is how long the end of a conn's output waits for an exit status,
// which never comes from a command that has only closed its output.
const statusWait = 2 * time.Second

// lingerWait is shorter than drainStuck, so that Link.Close does not take a lingering session for a stuck one.
const lingerWait = 5 * time.Second

// sessionSpec says what to start. With neither line nor subsystem it is the user's shell.
type sessionSpec struct {
	line, subsystem string
	env             []string
	terminal        *terminalRequest // nil: no terminal
	agentUntil      context.Context  // nil: the agent is not forwarded
	stderr          io.Writer        // may be nil; must not fail
	untilExit       bool             // the output ends only when the command does
	addr            net.Addr
	beforeClose     func(*session)
}

// A session is the Carrier of a command's input and output.
type session struct {
	*channel
	conn       *stream.Conn
	untilExit  bool
	stderr     stream.Tail
	stderrDone chan struct{}

	beforeClose func(*session) // may be nil
	closeBegun  chan struct{}
	beginClose  sync.Once
}

// Close implements stream.Carrier.
func (s *session) Close() error {
	s.beginClose.Do(func() { close(s.closeBegun) })
	if s.beforeClose != nil {
		s.beforeClose(s)
	}
	return s.channel.Close()
}

// DialCommand returns a command's input and output as a conn.
func (l *Link) DialCommand(ctx context.Context, line string) (net.Conn, error) {
	return l.dialSession(ctx, "command", line, sessionSpec{line: line})
}

// DialSubsystem is DialCommand for a subsystem.
func (l *Link) DialSubsystem(ctx context.Context, name string) (net.Conn, error) {
	return l.dialSession(ctx, "subsystem", name, sessionSpec{subsystem: name})
}

func (l *Link) dialSession(ctx context.Context, kind, text string, spec sessionSpec) (net.Conn, error) {
	if text == "" {
		return nil, fault.At(fault.Config, l.Name(), fmt.Errorf("the %s is empty", kind))
	}
	// A command line can hold secrets, and an address is printed in errors.
	spec.addr = stream.Addr(kind, cmp.Or(spec.subsystem, l.Name()))
	spec.beforeClose = (*session).linger
	s, err := l.startSession(ctx, spec)
	if err != nil {
		return nil, err
	}
	return s.conn, nil
}

// linger lets a command take its input and exit. Once the channel is closed, sshd closes the command's
// output, and the first thing that it printed would kill it with that input unread.
func (s *session) linger() {
	if written := s.written.Load(); written > 0 {
		select {
		case <-s.exit.known:
		case <-s.gone:
		case <-time.After(lingerWait + timeToPassOn(min(written, window))):
		}
	}
}

func (l *Link) startSession(ctx context.Context, spec sessionSpec) (*session, error) {
	if err := spec.check(); err != nil {
		return nil, fault.At(fault.Config, l.Name(), err)
	}
	ctx, cancel := l.scope(ctx)
	defer cancel()
	ch, err := l.openSession(ctx, spec.agentUntil != nil)
	if err != nil {
		return nil, err
	}
	c := ch.client
	s := &session{channel: ch, untilExit: spec.untilExit, stderrDone: make(chan struct{}), closeBegun: make(chan struct{}), beforeClose: spec.beforeClose}
	go s.drainStderr(spec.stderr)
	if s.conn, err = l.adopt(s, c, stream.Addr(spec.addr.Network(), ""), spec.addr); err != nil {
		return nil, err
	}
	var grace time.Duration
	if spec.untilExit {
		grace = signalWait // a command that is on its way must come back to Run, to be signalled
	}
	if _, err = await.Call(ctx, grace, func() (struct{}, error) { return struct{}{}, s.setUp(ctx, spec) }, nil); err != nil {
		s.conn.Abort()
		if ctx.Err() != nil {
			err = fmt.Errorf("%w while the server was starting the command", await.Cause(ctx))
		}
		return nil, fault.At(fault.Open, c.hop.Name, err)
	}
	return s, nil
}

// check refuses what would make sshd end the whole connection.
func (spec sessionSpec) check() error {
	const most = 200 << 10
	for i, entry := range spec.env {
		if strings.IndexByte(entry, '=') < 1 {
			return fmt.Errorf("entry %d of Command.Env is not NAME=value", i)
		}
	}
	for _, text := range append([]string{spec.line, spec.subsystem}, spec.env...) {
		if strings.ContainsRune(text, 0) {
			return errors.New("the command or its environment holds a NUL byte")
		}
		if len(text) > most {
			return errors.New("the command or a variable is past the limit of 200 KiB")
		}
	}
	return nil
}

type text struct{ Value string }

func variable(entry string) []byte {
	name, value, _ := strings.Cut(entry, "=")
	return ssh.Marshal(struct{ Name, Value string }{name, value})
}

func (s *session) setUp(ctx context.Context, spec sessionSpec) error {
	// As with ssh, what ssh_config sends is only an offer: many systems list LANG for every host.
	for _, entry := range s.client.hop.Settings.Env {
		_, _ = s.SendRequest("env", false, variable(entry))
	}
	for _, entry := range spec.env {
		name, _, _ := strings.Cut(entry, "=")
		if err := s.require("env", variable(entry), fmt.Errorf("the server refused the variable %s", name),
			"list it under AcceptEnv in its sshd_config, or set it in the command line"); err != nil {
			return err
		}
	}
	if spec.agentUntil != nil {
		if err := s.forwardAgent(spec.agentUntil); err != nil {
			return err
		}
	}
	if spec.terminal != nil {
		if err := s.require("pty-req", spec.terminal.payload(), errors.New("the server refused a terminal"),
			"check PermitTTY in its sshd_config, and restrict or no-pty on the key"); err != nil {
			return err
		}
	}
	const hint = "the account may be one that only forwards"
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case spec.subsystem != "":
		return s.require("subsystem", ssh.Marshal(text{spec.subsystem}), fmt.Errorf("the server has no subsystem %q", spec.subsystem),
			"check Subsystem in its sshd_config")
	case spec.line != "":
		return s.require("exec", ssh.Marshal(text{spec.line}), errors.New("the server refused to run a command"), hint)
	}
	return s.require("shell", nil, errors.New("the server refused to start a shell"), hint)
}

func (s *session) require(request string, payload []byte, refusal error, hint string) error {
	granted, err := s.SendRequest(request, true, payload)
	if err != nil {
		if err := s.client.confirm(); err != nil {
			return err
		}
	}
	if !granted {
		return &fault.Error{Err: refusal, Hint: hint}
	}
	return nil
}

// drainStderr always reads, since unread errors use up the window that the output needs.
func (s *session) drainStderr(to io.Writer) {
	defer close(s.stderrDone)
	_, _ = io.CopyBuffer(io.MultiWriter(&s.stderr, cmp.Or(to, io.Discard)), s.Stderr(), make([]byte, 4<<10))
}

// Read gives a *fault.ExitError in place of io.EOF when the command failed.
func (s *session) Read(p []byte) (int, error) {
	if n, more := s.read(p); more {
		return n, nil
	}
	select {
	case <-s.stderrDone:
	case <-s.closeBegun: // the caller's writer may be stuck for good
		return 0, net.ErrClosed
	}
	if s.untilExit {
		<-s.gone
	} else if _, known := s.exit.get(); !known {
		await.Within(statusWait, s.gone)
	}
	// sshd may send the status ahead of the last output, so it does not prove the output whole.
	err := s.ended(nil)
	result, known := s.exit.get()
	if err != nil && known {
		lost := fault.At(fault.Connect, "", err)
		lost.Err = fmt.Errorf("%w, after the command exited with status %d and perhaps before all its output had come", lost.Err, result.Status)
		return 0, lost
	}
	if err != nil {
		return 0, err
	}
	if known && result.Status == 0 || !known && !s.untilExit {
		return 0, io.EOF
	}
	result.Stderr = s.stderr.Bytes()
	return 0, &result
}
