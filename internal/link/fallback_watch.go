package link

import (
	"bytes"
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
)

// signalGrace is how long a program gets to end after a signal that the server may have dropped.
const signalGrace = 250 * time.Millisecond

// A relayWatcher follows a relay program by its standard error. Each channel is closed at its event.
type relayWatcher struct {
	began        chan struct{} // the script, and no forced command, is running
	willAnnounce chan struct{} // the program is one that says when it has connected
	socketIsOpen chan struct{} // it is not, but its socket is there and may be written to
	connected    chan struct{}

	// Only socat tells these.
	isSocat, inputEnded, targetEnded chan struct{}

	inUse  atomic.Bool  // the conn has been handed out
	pid    atomic.Int64 // the program's, on the server
	recent []byte
}

func newRelayWatcher() *relayWatcher {
	w := new(relayWatcher)
	for _, event := range []*chan struct{}{&w.began, &w.willAnnounce, &w.socketIsOpen, &w.connected, &w.isSocat, &w.inputEnded, &w.targetEnded} {
		*event = make(chan struct{})
	}
	return w
}

// Write is called by one goroutine.
func (w *relayWatcher) Write(p []byte) (int, error) {
	// A phrase may be split between two writes.
	w.recent = append(w.recent[max(0, len(w.recent)-64):], p...)
	note := func(event chan struct{}, phrases ...string) {
		for _, phrase := range phrases {
			if !await.Happened(event) && bytes.Contains(w.recent, []byte(phrase)) {
				close(event)
			}
		}
	}
	if _, rest, found := bytes.Cut(w.recent, []byte(saidProcess)); found {
		digits, _, whole := bytes.Cut(rest, []byte("\n"))
		if pid, err := strconv.ParseInt(string(digits), 10, 32); err == nil && whole && pid > 1 {
			w.pid.CompareAndSwap(0, pid)
		}
	}
	note(w.began, saidProcess)
	note(w.isSocat, " socat[")
	note(w.willAnnounce, " socat[", saidWillAnnounce)
	note(w.socketIsOpen, saidSocketIsOpen)
	if await.Happened(w.isSocat) {
		note(w.connected, "] N starting data transfer loop")
		note(w.inputEnded, "] N socket 1 (")
		note(w.targetEnded, "] N socket 2 (")
	} else {
		note(w.connected, "succeeded!\n", "Ncat: Connected to", " open\n")
	}
	return len(p), nil
}

// stopProgram ends a program that would outlive its conn, and so hold one of the server's MaxSessions:
// any that is still connecting, and socat, which waits for the target to close.
func (w *relayWatcher) stopProgram(s *session) {
	if w.inUse.Load() {
		if !await.Happened(w.isSocat) {
			return
		}
		// The signal would overtake input that socat has yet to pass on.
		stuck := time.NewTimer(time.Minute)
		defer stuck.Stop()
		select {
		case <-w.inputEnded:
		case <-s.gone:
			return
		case <-stuck.C:
			return
		}
	}
	_, _ = s.SendRequest("signal", false, ssh.Marshal(text{string(ssh.SIGTERM)}))
	// An older sshd passes no signal to root's commands. While the channel is open, the ID is still the program's.
	if pid := w.pid.Load(); pid != 0 && !await.Within(signalGrace, s.gone) {
		s.client.kill(pid)
	}
}

// kill ends a process on the server, if that has room for one more session.
func (c *client) kill(pid int64) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = c.tidyUp(ctx, "kill "+strconv.FormatInt(pid, 10))
}
