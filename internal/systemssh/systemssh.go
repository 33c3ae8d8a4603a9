// Package systemssh has the user's own ssh log in to one hop, and makes a [remote.Conn] of it.
//
// On Unix ssh runs as a private ControlMaster. On Windows, which has none, each stream is a run of ssh.
// Either way ssh is told the Config's trust rules as options, and its log says how far it has come.
// Secrets reach it through an askpass program and an agent that this process serves, never as an argument or in a file.
//
// A login owns its folder, its agent and the ssh that it runs, and hands them to the Conn that it returns.
package systemssh

import (
	"context"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/hostkey"
	"github.com/sshdial/sshdial/internal/openssh"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/setting"
)

// Attempt is what a login through ssh needs.
type Attempt struct {
	Hop      *route.Hop
	HostKeys hostkey.Checker // the hop's, with its Trust
	Via      remote.Jump     // the jump host, which is closed with the Conn; may be nil

	// Connect opens the byte stream to the hop, if ssh must not do that itself. It may be called after LogIn has returned.
	Connect func(context.Context) (net.Conn, error)
	// Ask is nil if nobody can be asked. On Windows it is not called: ssh asks on the console in its place.
	Ask func(context.Context, auth.Question) (string, error)
	// WaitsForPassphrase is that of auth.Peer.
	WaitsForPassphrase func() (done func())

	// Passed is told of each stage that has been passed, once and in order. Said gets the server's banner,
	// and whatever else ssh shows a person. Connecting is told when ssh tries an address, for which it takes
	// up to Hop.Timeout. LogIn calls all three on its own goroutine.
	Passed     func(stage fault.Stage, detail string)
	Said       func(text string)
	Connecting func()

	perStream bool // tests set it to run Windows' way anywhere
}

// A login holds what every run of ssh for one connection shares.
type login struct {
	Attempt
	helpers
	program string
	dir     string // private; nothing in it is a secret
	secrets *auth.Handover
	passed  stage // the last that has been reported

	credentials []string      // ssh's options for the program's keys and agents
	trust       []string      // and for the host key
	keepAlive   time.Duration // ssh's ServerAliveInterval

	endAgent    func()  // nil unless our agent is needed
	skipped     []error // why keys of the program could not be used
	signerPanic atomic.Pointer[await.Panic]

	closeOnce sync.Once
	closers   []func() // run last to first
}

// LogIn runs ssh until it has logged in. ctx governs that only. Its errors are of type *fault.Error.
func LogIn(ctx context.Context, a Attempt) (remote.Conn, error) {
	a.perStream = a.perStream || runtime.GOOS == "windows"
	if a.perStream && a.Hop.Silence != "" {
		a.Ask = nil
	}
	l := &login{Attempt: a, keepAlive: a.Hop.KeepAlive, secrets: a.Hop.Auth.HandOver(ctx, auth.Peer{Ask: a.Ask, Silence: a.Hop.Silence, WaitsForPassphrase: a.WaitsForPassphrase})}
	conn, err := l.logIn(ctx)
	l.secrets.Settle(err)
	if err == nil {
		return conn, nil
	}
	l.close()
	if fault.IsOutOfDescriptors(err) {
		return nil, &fault.Error{Stage: fault.Connect, Host: a.Hop.Name, Err: err, Hint: fault.DescriptorsHint}
	}
	return nil, fault.At(fault.Config, a.Hop.Name, err)
}

func (l *login) logIn(ctx context.Context) (_ remote.Conn, err error) {
	if l.program, err = findProgram(l.Hop); err != nil {
		return nil, err
	}
	if l.dir, err = openssh.SocketDir(); err != nil {
		return nil, err
	}
	l.onClose(func() { _ = os.RemoveAll(l.dir) })
	if err := l.handOverTrust(); err != nil {
		return nil, err
	}
	if err := l.handOverCredentials(); err != nil {
		return nil, err
	}
	if l.perStream {
		return l.startStreams(ctx)
	}
	return l.startMaster(ctx)
}

func (l *login) onClose(fn func()) { l.closers = append(l.closers, fn) }

func (l *login) close() {
	l.closeOnce.Do(func() {
		for i := len(l.closers) - 1; i >= 0; i-- {
			l.closers[i]()
		}
	})
}

// cannotHandOver is the error for a setting that ssh cannot be given.
func cannotHandOver(what setting.Setting, why error) error {
	return fault.Hinted(fault.Permanent(fault.Errorf("%s cannot be handed to the system's ssh: %w", what, why)),
		fault.Advise("", fault.Try("do without %s", what), fault.Try("turn off %s", setting.SystemSSH)))
}
