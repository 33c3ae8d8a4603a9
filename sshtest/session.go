package sshtest

import (
	"context"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
)

// A program serves a command or a subsystem.
type program = func(context.Context, sshdial.Command) int

// A session gathers a command from its requests, and then runs it.
type session struct {
	channel ssh.Channel
	command sshdial.Command
	program program    // nil until the session has started
	writing sync.Mutex // x/crypto corrupts concurrent writes
}

func (c *connection) openSession(ctx context.Context, incoming ssh.NewChannel) {
	channel, requests, err := incoming.Accept()
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The pipe lets a signal interrupt a read. A closed channel does not: what it carried is still to be read.
	stdin, feed := io.Pipe()
	s := &session{channel: channel, command: sshdial.Command{Stdin: stdin}}
	for request := range requests {
		switch {
		case s.program != nil && request.Type == "signal":
			cancel()
			_ = feed.CloseWithError(context.Canceled)
			_ = request.Reply(true, nil)
		case s.program != nil:
			_ = request.Reply(request.Type == "window-change", nil)
		case s.start(request, &c.cfg):
			_ = request.Reply(true, nil)
			c.work.Go(func() {
				_, err := io.Copy(feed, channel)
				_ = feed.CloseWithError(err)
			})
			c.work.Go(func() {
				defer stdin.Close()
				s.run(ctx)
			})
		default:
			_ = request.Reply(s.prepare(request), nil)
		}
	}
}

// prepare notes a request that may come before the command, and reports whether it is one.
func (s *session) prepare(request *ssh.Request) bool {
	var variable struct{ Name, Value string }
	switch {
	case request.Type == "env" && ssh.Unmarshal(request.Payload, &variable) == nil:
		s.command.Env = append(s.command.Env, variable.Name+"="+variable.Value)
	case request.Type == "pty-req":
		s.command.TTY = true
	case request.Type == "auth-agent-req@openssh.com":
		s.command.ForwardAgent = true
	default:
		return false
	}
	return true
}

// start notes a request for a command, a shell or a subsystem, and reports whether cfg serves it.
func (s *session) start(request *ssh.Request, cfg *Config) bool {
	var wanted struct{ Line string }
	named := ssh.Unmarshal(request.Payload, &wanted) == nil
	switch {
	case request.Type == "shell", request.Type == "exec" && named:
		s.program = cfg.Exec
	case request.Type == "subsystem" && named:
		s.program = cfg.Subsystems[wanted.Line]
	}
	s.command.Line = wanted.Line
	return s.program != nil
}

func (s *session) run(ctx context.Context) {
	defer s.channel.Close() // deferred, since a failing test may end this goroutine
	command := s.command
	command.Stdout, command.Stderr = output{s.channel, &s.writing}, output{s.channel.Stderr(), &s.writing}
	if command.TTY {
		command.Stderr = command.Stdout
	}
	status := uint8(s.program(ctx, command)) // all that a process can report

	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	_ = s.channel.CloseWrite()
}

type output struct {
	to   io.Writer
	turn *sync.Mutex
}

func (o output) Write(p []byte) (int, error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	return o.to.Write(p)
}
