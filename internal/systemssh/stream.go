package systemssh

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

// lingerWait is how long the ssh of a closed stream gets to pass on its input. It cannot be told to close a channel,
// so it waits for the far end to hang up.
const lingerWait = 10 * time.Second

var errRefused = errors.New("the server refused")

// An sshStream is the standard input and output of one ssh, whose log tells how its one channel fares.
type sshStream struct {
	conn                  *streams
	stdin, stdout, stderr *os.File  // our ends
	far                   run       // holds ssh's ends
	owner                 sync.Once // decides who cleans up: start, or Close if ssh was never run

	wanted context.Context // ends with Close
	drop   context.CancelFunc

	// follow sets each of these before it closes the channel that is named.
	refusal   string // opened
	opened    chan struct{}
	outputEnd chan struct{}    // the server has ended the output, and ssh has written it all
	status    *fault.ExitError // ended
	endErr    error            // ended
	ended     chan struct{}
}

func (c *streams) newStream() (*sshStream, error) {
	s := &sshStream{conn: c, opened: make(chan struct{}), outputEnd: make(chan struct{}), ended: make(chan struct{})}
	s.wanted, s.drop = context.WithCancel(context.Background())
	var errs [3]error
	s.far.stdin, s.stdin, errs[0] = os.Pipe()
	s.stdout, s.far.stdout, errs[1] = os.Pipe()
	s.stderr, s.far.stderr, errs[2] = os.Pipe()
	if err := cmp.Or(c.Err(), cmp.Or(errs[:]...)); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// start runs ssh, and waits until its log says accepted of the channel. It fails with errRefused, or as a login does.
func (s *sshStream) start(ctx context.Context, r run, accepted string) error {
	c := s.conn
	r.stdin, r.stdout, r.options = s.far.stdin, s.far.stdout, slices.Concat(r.options, ownConnection())
	if r.isDial() {
		closeFiles(s.far.stderr) // nobody reads a dial's
	} else {
		r.stderr = s.far.stderr
	}
	err := net.ErrClosed
	s.owner.Do(func() {
		c.mu.Lock()
		if err = c.Err(); err == nil {
			c.work.Go(func() { s.finish(s.run(ctx, r, accepted)) })
		}
		c.mu.Unlock()
		if err != nil {
			s.finish(err)
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-s.opened:
	case <-s.ended:
	case <-ctx.Done():
		return await.Cause(ctx)
	}
	switch {
	case !await.IsClosed(s.opened):
		return s.endErr
	case s.refusal != "":
		return errRefused
	}
	return nil
}

// run owns ssh, and returns what EndErr is to be.
func (s *sshStream) run(setUp context.Context, r run, accepted string) error {
	c := s.conn
	ctx, cancel := context.WithCancelCause(c.life)
	defer cancel(nil)
	// Until it has logged in, ssh has nothing to pass on. Nobody knows how long a person needs for its questions.
	stopEarly := context.AfterFunc(s.wanted, func() { cancel(net.ErrClosed) })
	timeout := time.AfterFunc(c.Hop().Timeout, func() { cancel(fault.TimedOut("ssh has not logged in within " + c.Hop().Timeout.String())) })
	defer timeout.Stop()
	if c.login.Ask != nil {
		timeout.Stop()
	}
	connecting, stopConnecting := context.WithCancel(setUp)
	defer stopConnecting()
	context.AfterFunc(ctx, stopConnecting)
	p, err := c.login.start(connecting, r)
	if err != nil {
		return err
	}
	defer p.stop()

	var loggedIn, closed, exited bool
	for {
		e, err := p.next(ctx)
		if errors.Is(err, errExited) {
			break
		}
		if err != nil {
			return fault.At(p.stage.public(), c.Hop().Name, context.Cause(ctx))
		}
		if p.ready && !loggedIn {
			loggedIn = true
			timeout.Stop()
			_ = c.login.forwardingRestriction(p) // only for its warning, since ssh itself refuses a dial
		}
		switch text := strings.TrimPrefix(strings.TrimPrefix(e.line, "debug1: "), "debug2: "); {
		case !await.IsClosed(s.opened):
			if s.noteAnswer(text, accepted) && stopEarly() {
				defer context.AfterFunc(s.wanted, func() { s.linger(cancel) })()
			}
			closed = closed || text == "channel 0: rcvd close"
		case text == "channel 0: obuf empty" && !await.IsClosed(s.outputEnd):
			close(s.outputEnd)
		case text == "channel 0: rcvd close":
			closed = true
		case strings.HasPrefix(text, "client_input_channel_req: channel 0 rtype exit-status"):
			exited = true
		}
	}
	switch {
	case p.refusedKey() && r.isDial() && c.login.dialsAreStricter():
		e := fault.At(fault.HostKey, c.Hop().Name, p.keyError())
		e.Err = fault.Errorf("%w: %w", remote.ErrRestricted, e.Err)
		return e
	case !p.ready, p.refusedKey():
		return fault.At(fault.Connect, c.Hop().Name, p.failure())
	case !closed || !await.IsClosed(s.opened):
		return remote.LostError(c.Hop(), errors.New("ssh: "+p.lastWords(nil)))
	case exited:
		s.status = &fault.ExitError{Status: p.cmd.ProcessState.ExitCode()}
	default:
		s.status = &fault.ExitError{Status: -1} // ssh does not tell which signal it was
	}
	return nil
}

// noteAnswer looks for the server's answer in a line of the log, and reports whether that was a yes.
func (s *sshStream) noteAnswer(text, accepted string) bool {
	reason, refused := strings.CutPrefix(text, "channel 0: open failed: ")
	switch {
	case refused, strings.HasSuffix(text, "request failed on channel 0"):
		s.refusal = cmp.Or(fault.Clip(reason, 200), "no reason")
	case !strings.Contains(text, accepted):
		return false
	}
	s.conn.received.Add(1)
	close(s.opened)
	return s.refusal == ""
}

// linger stops the ssh of a closed stream if it has not ended within lingerWait.
func (s *sshStream) linger(stop context.CancelCauseFunc) {
	if !await.Within(lingerWait, s.ended) {
		stop(remote.LostError(s.conn.Hop(), errors.New("the far end did not hang up after the stream was closed")))
	}
}

func (s *sshStream) finish(err error) {
	closeFiles(s.far.stdin, s.far.stdout, s.far.stderr, s.stdin)
	s.endErr = err
	close(s.ended)
}

func (s *sshStream) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	s.conn.received.Add(int64(n))
	if err == nil {
		return n, nil
	}
	select {
	case <-s.outputEnd:
	case <-s.ended:
	case <-s.wanted.Done():
	}
	switch {
	case s.wanted.Err() != nil:
		return 0, net.ErrClosed
	case await.IsClosed(s.outputEnd):
		return 0, io.EOF
	}
	return 0, cmp.Or(s.endErr, io.EOF)
}

func (s *sshStream) Write(p []byte) (int, error) {
	n, err := s.stdin.Write(p)
	if err != nil {
		await.Within(exitWait, s.ended) // to tell a far end that has stopped reading from a loss
		err = cmp.Or(s.Err(), error(syscall.EPIPE))
	}
	return n, err
}

func (s *sshStream) CloseWrite() error {
	closeFiles(s.stdin)
	return nil
}

func (s *sshStream) Close() error {
	s.drop()
	s.owner.Do(func() { s.finish(nil) })
	// On Windows, closing a pipe waits for a call that is blocked on it.
	for _, file := range []*os.File{s.stdin, s.stdout, s.stderr} {
		go closeFiles(file)
	}
	return nil
}

func (s *sshStream) Err() error {
	if await.IsClosed(s.ended) {
		return s.endErr
	}
	return s.conn.Err()
}

func (s *sshStream) Ended() <-chan struct{} { return s.ended }

func (s *sshStream) EndErr() error { return s.endErr }
