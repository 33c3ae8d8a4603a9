package sshdial

import (
	"context"
	"io"
	"net"

	"github.com/sshdial/sshdial/internal/link"
)

// Command is a command for [Dialer.Run].
type Command struct {
	// Line is run by the user's shell on the server, so quote what goes into it. Empty starts that shell itself.
	Line string

	// Env holds NAME=value entries. One that the server's AcceptEnv does not allow is an error, and nothing is run.
	Env []string

	// Stdin is the command's input; nil is empty. When Run returns, nothing is reading an [os.File] (a file,
	// pipe or terminal) or a reader with SetReadDeadline, whose deadline may have been cleared. Any other reader
	// may be left with one Read in progress, whose result is dropped.
	Stdin io.Reader

	// Stdout and Stderr get the output, byte for byte unless TTY is set; nil discards it.
	// They may be the same writer, and are never written to at the same time.
	Stdout, Stderr io.Writer

	// TTY gives the command a terminal, which merges its errors into Stdout. If Stdin is a terminal,
	// it is in raw mode until Run returns, and changes of its size are passed on. As with ssh -t, the command
	// does not see the end of Stdin.
	TTY bool

	// ForwardAgent lets the command, and the server's root, use the agent's keys while it runs.
	ForwardAgent bool
}

// Run runs a command and waits for it. A non-zero exit or a signal is an [*ExitError]. A command is never
// sent twice: after [ErrConnectionLost] it may or may not have run.
//
// Here ctx covers the whole command. When it ends, Run sends SIGTERM, gives the command a second to exit,
// and returns an error that matches ctx's. The error says so if the server would not pass the signal on,
// as sshd 9.2 will not for root.
//
// Past the server's MaxSessions, commands get up to 31 further connections, which close when idle.
func (d *Dialer) Run(ctx context.Context, c Command) error {
	return d.link().Run(ctx, link.Command(c))
}

// DialCommand starts a command and returns its input and output as a conn like those of [Dialer.DialContext].
// If the command fails, Read gives an [*ExitError] in place of io.EOF. Close ends its input and sends no signal.
// A command that prints long after Close may die with input unread: to know that it took all, use CloseWrite and read to the end.
func (d *Dialer) DialCommand(ctx context.Context, line string) (net.Conn, error) {
	return d.link().DialCommand(ctx, line)
}

// DialSubsystem is [Dialer.DialCommand] for a subsystem, such as "sftp".
func (d *Dialer) DialSubsystem(ctx context.Context, name string) (net.Conn, error) {
	return d.link().DialSubsystem(ctx, name)
}
