package systemssh

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/setting"
)

// A session is a command that has an ssh of its own. Its line is on ssh's command line.
type session struct{ *sshStream }

func (s session) Start(ctx context.Context, cmd remote.Command) error {
	if err := s.check(cmd); err != nil {
		return err
	}
	r := run{options: []string{"SessionType=default"}}
	if text := cmp.Or(cmd.Subsystem, cmd.Line); text != "" {
		r.command = []string{text}
	}
	if cmd.Subsystem != "" {
		r.flags, r.options = []string{"-s"}, nil
	}
	if cmd.Agent != "" {
		option, err := pathOption("ForwardAgent", cmd.Agent)
		if err != nil {
			return cannotHandOver(setting.Agent, err)
		}
		r.options = append(r.options, option)
	}
	err := s.start(ctx, r, "request accepted on channel 0")
	if errors.Is(err, errRefused) {
		return &fault.Error{
			Err:  fault.Permanent(errors.New("the server refused the command: " + s.refusal)),
			Hint: "check Subsystem and MaxSessions in its sshd_config",
		}
	}
	return err
}

// check refuses what ssh would drop in silence, or could be told only on its command line.
func (s session) check(cmd remote.Command) error {
	var what setting.Setting
	switch {
	case len(cmd.Env) > 0:
		what = setting.GoWord{Go: "Command.Env", Plain: "a variable"}
	case cmd.Terminal != nil:
		what = setting.GoWord{Go: "Command.TTY", Plain: "a terminal"}
	case cmd.NeedsSignals:
		what = setting.GoWord{Go: "Command.Signals", Plain: "a signal"}
	case slices.ContainsFunc(s.conn.Hop().Request.Options, isSetEnv):
		what = setting.Keyword("SetEnv")
	default:
		return nil
	}
	return cannotHandOver(what, errNotOnWindows)
}

func (s session) Stderr() io.Reader { return s.stderr }

func (s session) Exited() <-chan struct{} { return s.ended }

func (s session) Exit() (fault.ExitError, bool) {
	if await.IsClosed(s.ended) && s.status != nil {
		return *s.status, true
	}
	return fault.ExitError{Status: -1}, false
}

func (session) Signal(context.Context, string) error { return remote.ErrSignalRefused }

// Resize does nothing, since the session has no terminal.
func (session) Resize(remote.WindowSize) {}
