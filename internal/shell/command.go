package shell

import (
	"context"
	"os/exec"
	"time"
)

// Program prepares a local program. When ctx ends it is killed. Start it with Start or Run, so that its
// children are killed with it on Windows too.
func Program(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	isolate(cmd)
	// A grandchild that holds the output open must not hold Wait.
	cmd.WaitDelay = 500 * time.Millisecond
	return cmd
}

// Run runs a Program to its end. Unless its context ends first, what it leaves running lives on.
func Run(cmd *exec.Cmd) error {
	family, err := Start(cmd)
	if err != nil {
		return err
	}
	defer family.Release()
	return cmd.Wait()
}
