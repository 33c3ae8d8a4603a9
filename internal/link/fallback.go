package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/shell"
	"github.com/sshdial/sshdial/internal/stream"
)

// How long a program that does not announce its connection gets to fail.
const (
	connectWait = 2 * time.Second
	socketWait  = 250 * time.Millisecond // for a socket that is there, and so can only be stale
)

var (
	errNoRelayProgram = errors.New("no program to relay with")
	errScriptNotRun   = errors.New("the server did not run the command")
)

// LacksRelayProgram reports whether err is DialThrough's for a server with none of the programs.
func LacksRelayProgram(err error) bool { return errors.Is(err, errNoRelayProgram) }

// DialThrough connects to an address by running the first of programs that the server has.
// The caller must check what answers: a forced command may have run instead, and may even lead there.
func (l *Link) DialThrough(ctx context.Context, network, addr string, programs ...RelayProgram) (net.Conn, error) {
	return l.dialThrough(ctx, network, addr, programs, true)
}

func (l *Link) dialThrough(ctx context.Context, network, addr string, programs []RelayProgram, callerChecks bool) (net.Conn, error) {
	to, err := parseTarget(network, addr)
	if err == nil && to.network == "tcp" {
		err = shell.CheckHost(to.host)
	}
	if err != nil {
		return nil, fault.At(fault.Config, l.Name(), err)
	}
	ctx, cancel := l.scope(ctx)
	defer cancel()
	watcher := newRelayWatcher()
	s, err := l.startSession(ctx, sessionSpec{line: relayLine(to, programs), stderr: watcher, addr: to.addr(), beforeClose: watcher.stopProgram})
	if err != nil {
		return nil, err
	}
	if !callerChecks {
		err = s.awaitScript(ctx, watcher, to)
	}
	if err == nil {
		err = s.awaitRelay(ctx, watcher, to, programs)
	}
	if err != nil {
		s.conn.Abort()
		return nil, s.failure(err)
	}
	watcher.inUse.Store(true)
	if await.Happened(watcher.isSocat) {
		closer := socatCloser{s.conn}
		if err := l.Own(closer); err != nil {
			return nil, err
		}
		go func() {
			defer l.Disown(closer)
			// socat passes on the target's end only by exiting, and exits only when its input has ended too.
			select {
			case <-watcher.targetEnded:
				_ = s.conn.CloseWrite()
			case <-s.gone:
			}
			<-s.gone
		}()
	}
	return s.conn, nil
}

// A socatCloser keeps the connection up while socat is being stopped, which sshd would not do for us.
type socatCloser struct{ conn *stream.Conn }

func (c socatCloser) Close() error {
	_ = c.conn.Close()
	await.Within(2*time.Second, c.conn.Done())
	return nil
}

// awaitRelay returns once the program has connected or failed. One that would not say gets some time to fail.
func (s *session) awaitRelay(ctx context.Context, w *relayWatcher, to target, programs []RelayProgram) error {
	assumed := time.NewTimer(connectWait)
	defer assumed.Stop()
	for socketIsOpen := w.socketIsOpen; ; {
		select {
		case <-w.connected:
			return nil
		case <-socketIsOpen:
			socketIsOpen = nil
			assumed.Reset(socketWait)
		case <-assumed.C:
			if !await.Happened(w.willAnnounce) {
				return nil
			}
		case <-s.stderrDone:
			if await.Happened(w.connected) {
				return nil
			}
			return s.explainRelay(to, programs)
		case <-ctx.Done():
			return fmt.Errorf("%w while the server was connecting to %s", await.Cause(ctx), to)
		}
	}
}

// awaitScript rules out a forced command, which would take the caller's bytes and pass for the target.
func (s *session) awaitScript(ctx context.Context, w *relayWatcher, to target) error {
	began := time.NewTimer(s.client.hop.Timeout)
	defer began.Stop()
	select {
	case <-w.began:
	case <-s.stderrDone:
	case <-began.C:
	case <-ctx.Done():
		return fmt.Errorf("%w while the server was starting a program to reach %s", await.Cause(ctx), to)
	}
	if await.Happened(w.began) {
		return nil
	}
	if err := s.client.confirm(); err != nil {
		return err
	}
	text := errScriptNotRun.Error()
	if said := fault.OneLine(s.stderr.Bytes()); said != "" {
		text += ": " + said
	}
	return &fault.Error{Err: fault.Worded(text, errScriptNotRun), Hint: "the account may have a forced command, or no sh: allow it to forward"}
}

// explainRelay returns nil for a quiet program that connected and has already finished.
func (s *session) explainRelay(to target, programs []RelayProgram) error {
	await.Within(statusWait, s.gone)
	if err := s.client.confirm(); err != nil {
		return err
	}
	exit, _ := s.exit.get()
	if exit.Stderr = s.stderr.Bytes(); exit.Status == 0 {
		return nil
	}
	if bytes.Contains(exit.Stderr, []byte(saidNoProgram)) {
		var names []string
		for _, program := range programs {
			names = append(names, strconv.Quote(program.name))
		}
		return &fault.Error{
			Err:  fault.Worded("the server has no usable "+strings.Join(names, " or "), errNoRelayProgram),
			Hint: "install socat or OpenBSD's nc there, or allow forwarding",
		}
	}
	return targetFailure(to, relayComplaint(&exit), &exit)
}

// relayComplaint drops socat's and the script's notices from what the program said.
func relayComplaint(exit *fault.ExitError) string {
	var kept []byte
	for line := range bytes.Lines(exit.Stderr) {
		if _, complaint, isSocat := bytes.Cut(line, []byte("] E ")); isSocat {
			kept = append(append(kept, "socat: "...), complaint...)
		} else if !bytes.Contains(line, []byte(" socat[")) && !bytes.HasPrefix(line, []byte(saidPrefix)) {
			kept = append(kept, line...)
		}
	}
	if said := fault.OneLine(kept); said != "" {
		return said
	}
	return exit.Error()
}
