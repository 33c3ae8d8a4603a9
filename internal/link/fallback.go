package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/shell"
)

// connectWait is how long a program that does not announce its connection gets to fail.
const connectWait = 2 * time.Second

// What the remote script and its programs say on standard error.
const (
	saidNoProgram = "sshdial: not installed"
	saidStarting  = "sshdial: starting"
)

var errNoRelayProgram = errors.New("no program to relay with")

// LacksRelayProgram reports whether err is DialThrough's for a server with none of the programs.
func LacksRelayProgram(err error) bool { return errors.Is(err, errNoRelayProgram) }

// A RelayProgram joins its standard input and output to an address on the server.
type RelayProgram struct {
	name string
	// script runs the program in the shell's place, or falls through if it is unfit.
	script func(target) string
}

// Socat is socat. It says when it has connected, and when the target has closed, which nc does not.
func Socat() RelayProgram {
	return RelayProgram{"socat", func(to target) string {
		address := "UNIX-CONNECT:" + socatEscape(to.host)
		if to.network == "tcp" {
			address = "TCP:" + to.String()
		}
		// By default it would cut off a reply that comes half a second after a half-close.
		return "exec socat -d -d -t 86400 - " + shell.Quote(address)
	}}
}

// socatEscape keeps a path from being read as socat's own syntax, which it unescapes twice.
func socatEscape(path string) string {
	var out strings.Builder
	for _, b := range []byte(path) {
		if strings.IndexByte(`\"'()[]{},:! `, b) >= 0 {
			out.WriteString(`\\\`)
		}
		out.WriteByte(b)
	}
	return out.String()
}

// Netcat is a program that takes nc's options.
func Netcat(program string) RelayProgram {
	return RelayProgram{program, func(to target) string {
		nc := shell.Quote(program)
		// Without -N, or -q 0 in older ones, it would outlive its input.
		script := fmt.Sprintf(`h=$(%s -h 2>&1 </dev/null); o=; case $h in *"-N"*) o=-N;; *"-q"*) o=-q0;; esac; `, nc)
		if to.network == "tcp" {
			return script + fmt.Sprintf("exec %s -v $o %s %d", nc, shell.Quote(to.host), to.port)
		}
		path := shell.Quote(to.host)
		run := fmt.Sprintf("if [ -S %s ] && [ -w %[1]s ]; then echo %s >&2; fi; exec %s $o -U %[1]s", path, saidStarting, nc)
		if program != "nc" {
			return script + run
		}
		// The traditional and the BusyBox nc know no Unix sockets.
		return script + fmt.Sprintf(`case $h in *"-U"*) %s;; esac`, run)
	}}
}

// NetcatScript joins its input and output to a socket through nc, or falls through if that is missing or unfit.
func NetcatScript(program, path string) string {
	return relayScript(target{network: "unix", host: path}, []RelayProgram{Netcat(program)})
}

// DialThrough connects to an address by running the first of programs that the server has.
func (l *Link) DialThrough(ctx context.Context, network, addr string, programs ...RelayProgram) (net.Conn, error) {
	to, err := parseTarget(network, addr)
	if err == nil && to.network == "tcp" {
		err = shell.CheckHost(to.host)
	}
	if err != nil {
		return nil, fault.At(fault.Config, l.Name(), err)
	}
	watcher := &relayWatcher{connected: make(chan struct{}), targetClosed: make(chan struct{})}
	s, err := l.startSession(ctx, sessionSpec{line: relayLine(to, programs), stderr: watcher, addr: to.addr()})
	if err != nil {
		return nil, err
	}
	assumed := time.NewTimer(connectWait)
	defer assumed.Stop()
	for waiting := true; waiting; {
		select {
		case <-watcher.connected:
			waiting = false
		case <-assumed.C:
			waiting = watcher.announces()
		case <-s.stderrDone:
			if waiting = false; !await.Happened(watcher.connected) {
				err = s.explainRelay(to, programs)
			}
		case <-ctx.Done():
			waiting, err = false, fmt.Errorf("%w while the server was connecting to %s", why(ctx), to)
		}
	}
	if err != nil {
		s.conn.Abort()
		return nil, s.failure(err)
	}
	go func() {
		// socat passes on the target's end only by exiting, and exits only when its input has ended too.
		select {
		case <-watcher.targetClosed:
			_ = s.conn.CloseWrite()
		case <-s.gone:
		}
	}()
	return s.conn, nil
}

func relayLine(to target, programs []RelayProgram) string {
	return shell.Script(relayScript(to, programs) + "echo " + saidNoProgram + " >&2; exit 127")
}

func relayScript(to target, programs []RelayProgram) string {
	if to.network == "unix" && !strings.HasPrefix(to.host, "/") {
		to.host = "./" + to.host // never an option
	}
	var script strings.Builder
	for _, program := range programs {
		fmt.Fprintf(&script, "if command -v %s >/dev/null 2>&1; then %s; fi; ", shell.Quote(program.name), program.script(to))
	}
	return script.String()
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

// relayComplaint drops socat's notices from what the program said.
func relayComplaint(exit *fault.ExitError) string {
	var kept []byte
	for line := range bytes.Lines(exit.Stderr) {
		if _, complaint, isSocat := bytes.Cut(line, []byte("] E ")); isSocat {
			kept = append(append(kept, "socat: "...), complaint...)
		} else if !bytes.Contains(line, []byte("] N ")) {
			kept = append(kept, line...)
		}
	}
	if said := fault.OneLine(kept); said != "" {
		return said
	}
	return exit.Error()
}

// relayWatcher follows a relay program by its standard error.
type relayWatcher struct {
	connected, targetClosed chan struct{}

	mu                         sync.Mutex
	recent                     []byte
	isSocat, sawOpen, sawClose bool
}

func (w *relayWatcher) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A phrase may be split between two writes.
	w.recent = append(w.recent[max(0, len(w.recent)-64):], p...)
	said := func(phrase string) bool { return bytes.Contains(w.recent, []byte(phrase)) }
	w.isSocat = w.isSocat || said(" socat[")
	if !w.sawOpen && (said(saidStarting) || said("starting data transfer loop") || said("succeeded!") || said("Connected to") || said(" open\n")) {
		w.sawOpen = true
		close(w.connected)
	}
	if !w.sawClose && w.sawOpen && said("N socket 2 (") {
		w.sawClose = true
		close(w.targetClosed)
	}
	return len(p), nil
}

// announces reports whether the program is one that is sure to say when it has connected.
func (w *relayWatcher) announces() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.isSocat
}
