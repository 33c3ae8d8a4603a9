package shell

import (
	"context"
	"os/exec"
	"time"
)

// Program prepares a local program. When ctx ends it is killed, with its children where Kill can reach them.
func Program(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	isolate(cmd)
	cmd.Cancel = func() error { return Kill(cmd) }
	// A grandchild that holds the output open must not hold Wait.
	cmd.WaitDelay = 500 * time.Millisecond
	return cmd
}
