package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/link"
	"github.com/sshdial/sshdial/internal/sshconfig"
	"github.com/sshdial/sshdial/internal/tty"
)

func run(ctx context.Context, c *call) error {
	d, settings, err := c.dialerAndSettings(ctx)
	if err != nil {
		return err
	}
	words := c.args
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	line := strings.Join(words, " ")
	if line != "" && settings.RemoteCommand != "" {
		return errors.New("both COMMAND and RemoteCommand say what to run; add -o RemoteCommand=none")
	}
	line = cmp.Or(line, settings.RemoteCommand)

	command := sshdial.Command{
		Line: line, Stdin: input(), Stdout: os.Stdout, Stderr: os.Stderr,
		TTY: c.wantsTerminal(settings.RequestTTY, line == ""), ForwardAgent: c.forwardsAgent(settings),
	}
	err = d.Run(ctx, command)
	if command.ForwardAgent && errors.Is(err, link.ErrRestricted) { // the command has not been sent
		c.log().Warn("not forwarding the agent, since the host key has changed")
		command.ForwardAgent = false
		err = d.Run(ctx, command)
	}
	exit, exited := errors.AsType[*sshdial.ExitError](err)
	switch {
	case !exited:
		return err
	case exit.Status > 0 && exit.Status <= statusFailure:
		return exitStatus(exit.Status)
	}
	return &sshdial.ExitError{Status: exit.Status, Signal: exit.Signal} // its stderr has been shown
}

func (c *call) wantsTerminal(request string, isShell bool) bool {
	switch typed := tty.IsTerminal(os.Stdin); request {
	case "force":
		return true
	case "yes":
		if !typed {
			c.log().Warn("asking for no terminal, since stdin is not one; -tt insists")
		}
		return typed
	default:
		return request == "auto" && isShell && typed
	}
}

// forwardsAgent goes on without an agent that is not there, as ssh does.
func (c *call) forwardsAgent(settings *sshconfig.Settings) bool {
	possible := settings.ForwardAgent && cmp.Or(settings.ForwardAgentSocket, settings.IdentityAgent) != ""
	if c.agent == "yes" && !possible {
		c.log().Warn("there is no agent to forward")
	}
	return possible
}
