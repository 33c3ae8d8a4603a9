package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/shell"
)

// Diagnose logs in afresh on a Link that writes and remembers no host key, and returns the steps up to
// the first failure. open, which may be nil, is the last step, and says what it reached.
func (l *Link) Diagnose(ctx context.Context, open func(context.Context, *Link) (detail string, _ error)) []Step {
	ctx, cancel := l.scope(ctx)
	defer cancel()
	var (
		mu    sync.Mutex
		steps []Step
	)
	trial := New(l.options).Link()
	defer trial.Close()
	trial.trace = func(step Step) {
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, step)
	}
	l.mu.Lock()
	trial.hops = l.hops
	l.mu.Unlock()

	err := context.Cause(l.life)
	if err == nil {
		err = trial.Connect(ctx)
	}
	// Further logins, for sessions past MaxSessions, are no part of the story.
	mu.Lock()
	story := slices.Clone(steps)
	mu.Unlock()
	if err != nil && (len(story) == 0 || story[len(story)-1].Err == nil) {
		e := fault.At(fault.Connect, l.Name(), err)
		story = append(story, Step{Stage: e.Stage, Host: e.Host, Err: e})
	}
	if err != nil || open == nil {
		return story
	}
	began := time.Now()
	detail, err := open(ctx, trial)
	return append(story, Step{Stage: fault.Open, Host: trial.Name(), Detail: fault.Escape(detail), Took: time.Since(began), Err: err})
}

// readOnly returns copies of hops that leave known_hosts and the Dialer's memory of keys as they are.
func readOnly(hops []*route.Hop) (copies []*route.Hop) {
	for _, hop := range hops {
		same := *hop
		same.HostKeys.ReadOnly, same.HostKeys.Memory = true, hop.HostKeys.Memory.Clone()
		copies = append(copies, &same)
	}
	return copies
}

func describe(hops []*route.Hop) string {
	var parts []string
	for _, hop := range slices.Backward(hops) {
		parts = append(parts, hop.Settings.User+"@"+hop.Addr())
	}
	return strings.Join(parts, " via ")
}

// Reach is Diagnose's last step for an address.
func (l *Link) Reach(ctx context.Context, network, addr string) (detail string, _ error) {
	conn, err := l.Dial(ctx, network, addr)
	if err == nil {
		return "reached " + addr, conn.Close()
	}
	return "", l.InspectSocket(ctx, addr, err)
}

// InspectSocket sharpens the error of a dial to path, if sshd gave no reason, by looking with a command.
func (l *Link) InspectSocket(ctx context.Context, path string, err error) error {
	if !errors.Is(err, errSocketRefused) {
		return err
	}
	// The loop finds the nearest folder that can be seen, since a closed one hides what is in it.
	script := fmt.Sprintf(`p=%s; d=$p; while [ ! -e "$d" ] && [ "$d" != "${d%%/*}" ]; do d=${d%%/*}; done; `+
		`if [ -S "$p" ]; then if [ -w "$p" ]; then echo open; else echo closed; fi; elif [ -e "$p" ]; then echo other; `+
		`elif [ -d "$d" ] && [ ! -x "$d" ]; then echo hidden; else echo missing; fi`, shell.Quote(path))
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var out firstBytes
	if l.Run(ctx, Command{Line: shell.Script(script), Stdout: &out}) != nil {
		return err
	}
	finding, known := map[string][2]string{
		"missing": {"it does not exist", "check the path, and that the service is running"},
		"other":   {"it is not a socket", "check the path"},
		"closed":  {"the user has no permission to write to it", "add the user to the socket's group"},
		"hidden":  {"the user has no permission to enter its folder", "add the user to the folder's group"},
		"open":    {"it exists and the user may write to it", "either nothing listens on it any more, or AllowStreamLocalForwarding is off, which Config.CommandFallback gets round"},
	}[string(bytes.TrimSpace(out))]
	if !known {
		return err
	}
	e := fault.At(fault.Open, l.Name(), err)
	e.Err, e.Hint = fault.Worded(fmt.Sprintf("%v %s: %s", errSocketRefused, path, finding[0]), e.Err), finding[1]
	return e
}

// firstBytes keeps enough of an answer to recognise it.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), 64-len(*f))]...)
	return len(p), nil
}
