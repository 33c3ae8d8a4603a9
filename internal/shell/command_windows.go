package shell

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// Command is Program for a line of the command interpreter.
func Command(ctx context.Context, line string) *exec.Cmd {
	cmd := Program(ctx, cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	// cmd.exe does not read its arguments by the rules that os/exec writes them with.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return cmd
}

// Exec is Command: the interpreter cannot give up its place.
func Exec(ctx context.Context, line string) *exec.Cmd { return Command(ctx, line) }

func isolate(*exec.Cmd) {}

// HangUp ends a started Program: Windows has no gentler signal.
func HangUp(cmd *exec.Cmd) error { return Kill(cmd) }

// Kill ends a started Program.
func Kill(cmd *exec.Cmd) error { return cmd.Process.Kill() }
