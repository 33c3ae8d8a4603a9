//go:build unix

package auth

import (
	"context"
	"io/fs"
	"net"
	"os"
	"syscall"
)

const noAgent = "SSH_AUTH_SOCK is not set"

func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// isExposed is ssh's rule: a key that the user owns must be closed to everyone else.
func isExposed(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm()&0o077 != 0
}
