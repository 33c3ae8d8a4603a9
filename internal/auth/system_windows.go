package auth

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/windows"

	"github.com/sshdial/sshdial/internal/await"
)

const noAgent = "SSH_AUTH_SOCK is not set, and the service ssh-agent is not running"

// dialAgent reaches a named pipe, a socket of Git for Windows or Cygwin, or a Unix socket.
func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	if pipe := filepath.FromSlash(socket); strings.HasPrefix(strings.ToLower(pipe), `\\.\pipe\`) {
		return dialPipe(ctx, pipe)
	}
	if emulated, ok := readCygwinSocket(socket); ok {
		return emulated.dial(ctx)
	}
	if _, err := os.Lstat(socket); errors.Is(err, fs.ErrNotExist) {
		return nil, err // dialing would call it a refusal
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// dialPipe does without go-winio, which leaves a goroutine running for the rest of the program's life.
func dialPipe(ctx context.Context, path string) (net.Conn, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	// As with ssh.exe, whoever serves the pipe may learn who we are, but not act as us.
	const flags = windows.FILE_FLAG_OVERLAPPED | windows.SECURITY_SQOS_PRESENT | windows.SECURITY_IDENTIFICATION
	for {
		handle, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, flags, 0)
		if err == nil {
			return &agentPipe{Conn: pipeConn{os.NewFile(uintptr(handle), path)}}, nil
		}
		// A pipe is busy for a moment after each client, and waiting for it in Windows cannot be cancelled.
		if !errors.Is(err, windows.ERROR_PIPE_BUSY) || !await.Sleep(ctx, 5*time.Millisecond) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// A pipeConn is an open named pipe.
type pipeConn struct{ *os.File }

func (c pipeConn) LocalAddr() net.Addr  { return &net.UnixAddr{Net: "pipe"} }
func (c pipeConn) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: c.Name()} }

// isExposed is false, since mode bits say nothing on Windows.
func isExposed(fs.FileInfo) bool { return false }
