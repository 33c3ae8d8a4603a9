package remotetest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

var errLetGo = errors.New("the server has let go")

// Stream is a remote.Stream, and the far end of it for the test to play.
type Stream struct {
	Input          io.Reader // what the client writes; a Write blocks until it has been read
	Output, Errors io.WriteCloser
	Command        remote.Command  // what a session was asked to run
	Signals        chan string     // those that it was sent; the test may set it to nil to refuse them
	Closed         <-chan struct{} // closed when the client has closed the stream

	conn           *Conn
	life           context.Context // ends when the server lets go, or the connection ends
	letGo          context.CancelCauseFunc
	markClosed     context.CancelFunc
	input          *io.PipeWriter
	output, errors *io.PipeReader
	status         atomic.Pointer[fault.ExitError]
}

func (c *Conn) newStream() *Stream {
	s := &Stream{conn: c, Signals: make(chan string, 8)}
	s.life, s.letGo = context.WithCancelCause(c.life)
	closed, markClosed := context.WithCancel(context.Background())
	s.Closed, s.markClosed = closed.Done(), markClosed
	input, toInput := io.Pipe()
	output, toOutput := io.Pipe()
	stderr, toErrors := io.Pipe()
	s.Input, s.input, s.Output, s.output, s.Errors, s.errors = input, toInput, toOutput, output, toErrors, stderr
	context.AfterFunc(s.life, func() {
		_ = input.CloseWithError(cmp.Or[error](s.EndErr(), syscall.EPIPE))
		_, _ = toOutput.CloseWithError(s.EndErr()), toErrors.CloseWithError(s.EndErr())
	})
	return s
}

func (s *Stream) play() {
	if s.conn.OnStream != nil {
		go s.conn.OnStream(s)
	}
}

// LetGo is the server's close of the stream.
func (s *Stream) LetGo() { s.letGo(errLetGo) }

// ExitWith is the end of a command.
func (s *Stream) ExitWith(status int) {
	s.status.Store(&fault.ExitError{Status: status})
	s.LetGo()
}

func (s *Stream) Read(p []byte) (int, error)  { return s.output.Read(p) }
func (s *Stream) Write(p []byte) (int, error) { return s.input.Write(p) }

// CloseWrite implements remote.Stream.
func (s *Stream) CloseWrite() error { return s.input.Close() }

// Close implements remote.Stream.
func (s *Stream) Close() error {
	s.markClosed()
	return nil
}

// Err implements remote.Stream.
func (s *Stream) Err() error { return s.conn.Err() }

// Ended implements remote.Stream.
func (s *Stream) Ended() <-chan struct{} { return s.life.Done() }

// EndErr implements remote.Stream.
func (s *Stream) EndErr() error {
	if err := context.Cause(s.life); !errors.Is(err, errLetGo) {
		return err
	}
	return nil
}

// A session is a Stream as a remote.Session.
type session struct{ *Stream }

func (s session) Start(ctx context.Context, cmd remote.Command) error {
	if err := s.conn.answer(ctx, s.conn.StartErr); err != nil {
		s.LetGo()
		return err
	}
	s.Command = cmd
	s.play()
	return nil
}

func (s session) Stderr() io.Reader        { return s.errors }
func (s session) Exited() <-chan struct{}  { return s.Ended() }
func (s session) Resize(remote.WindowSize) {}

func (s session) Exit() (fault.ExitError, bool) {
	if status := s.status.Load(); status != nil {
		return *status, true
	}
	return fault.ExitError{Status: -1}, false
}

func (s session) Signal(_ context.Context, name string) error {
	select {
	case s.Signals <- name:
		return nil
	default:
		return remote.ErrSignalRefused
	}
}
