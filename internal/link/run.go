package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
	"github.com/sshdial/sshdial/internal/tty"
)

// signalWait is how long a cancelled command gets to end by itself.
const signalWait = time.Second

// Command has the fields of package sshdial's Command.
type Command struct {
	Line              string
	Env               []string
	Stdin             io.Reader
	Stdout, Stderr    io.Writer
	TTY, ForwardAgent bool
}

// Run runs a command to its end.
func (l *Link) Run(ctx context.Context, cmd Command) error {
	outputs := stream.NewOutputs()
	defer outputs.Shut()
	spec := sessionSpec{
		line: cmd.Line, env: cmd.Env, untilExit: true,
		stderr: outputs.Guard(cmd.Stderr), addr: stream.Addr("command", l.Name()),
	}
	if cmd.ForwardAgent {
		running, stop := context.WithCancel(context.Background())
		defer stop()
		spec.agentUntil = running
	}
	keyboard, screen := terminalOf(cmd.Stdin), terminalOf(cmd.Stdout)
	if cmd.TTY {
		spec.terminal = newTerminalRequest(keyboard, screen)
	}
	running := &runningCommand{returned: make(chan struct{})}
	if err := l.Own(running); err != nil {
		return err
	}
	defer l.Disown(running)
	defer close(running.returned)
	s, err := l.startSession(ctx, spec)
	if err != nil {
		return err
	}
	defer s.conn.Abort()

	// Raw mode comes after the login, whose prompts need the terminal as it was.
	if cmd.TTY && keyboard != nil {
		restore, err := tty.MakeRaw(keyboard)
		if err != nil {
			return s.failure(fmt.Errorf("putting the terminal in raw mode: %w", err))
		}
		defer restore()
	}
	if cmd.TTY && cmp.Or(keyboard, screen) != nil {
		stop := make(chan struct{})
		defer close(stop)
		go tty.FollowSize(stop, spec.terminal.size, s.resize, keyboard, screen)
	}
	inputFailed, stopInput := stream.Feed(s.conn, cmd.Stdin)
	defer stopInput()

	var outputErr error
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		_, outputErr = s.conn.WriteTo(outputs.Guard(cmd.Stdout))
	}()
	select {
	case <-finished:
		select {
		case err = <-outputs.Failed:
			return s.failure(fmt.Errorf("writing the command's output: %w", err))
		default:
			return s.outcome(outputErr)
		}
	case err = <-outputs.Failed:
		err = fmt.Errorf("writing the command's output: %w", err)
	case err = <-inputFailed:
		err = fmt.Errorf("reading the command's input: %w", err)
	case <-ctx.Done():
		err = fmt.Errorf("%w while the command was running", await.Cause(ctx))
	case <-l.life.Done():
		err = errClosed
	}
	return s.terminate(err, finished)
}

// A runningCommand keeps the connection up while the Link closes, until Run has signalled its command.
type runningCommand struct{ returned chan struct{} }

func (r *runningCommand) Close() error {
	await.Within(2*signalWait, r.returned)
	return nil
}

// terminate signals a command that Run gives up on because of cause.
func (s *session) terminate(cause error, finished <-chan struct{}) error {
	refused := make(chan struct{})
	go func() {
		// RFC 4254 asks for no reply here, but only sshd's reply shows that it dropped the signal.
		if sent, err := s.SendRequest("signal", true, ssh.Marshal(text{string(ssh.SIGTERM)})); !sent && err == nil {
			close(refused)
		}
	}()
	limit := time.NewTimer(signalWait)
	defer limit.Stop()
	select {
	case <-finished:
	case <-limit.C:
	case <-refused:
		if _, exited := s.exit.get(); !exited {
			return s.failure(&fault.Error{
				Err:  cause,
				Hint: "the server would not signal the command, as older sshds will not for root, so it may run on unless it has a TTY",
			})
		}
	}
	return s.failure(cause)
}

func (s *session) failure(err error) error { return fault.At(fault.Open, s.client.hop.Name, err) }

func (s *session) outcome(err error) error {
	if _, exited := errors.AsType[*fault.ExitError](err); exited || err == nil {
		return err
	}
	if errors.Is(err, net.ErrClosed) {
		err = errClosed
	}
	return s.failure(err)
}
