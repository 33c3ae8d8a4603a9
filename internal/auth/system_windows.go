package auth

import (
	"context"
	"io/fs"
	"net"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	if pipe := filepath.FromSlash(socket); strings.HasPrefix(pipe, `\\.\pipe\`) {
		return winio.DialPipeContext(ctx, pipe)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// isExposed is false, since mode bits say nothing on Windows.
func isExposed(fs.FileInfo) bool { return false }
