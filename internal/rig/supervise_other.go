//go:build !linux

package rig

import (
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func supervise(t testing.TB, _ launch, _ *os.File) (lifeline io.Closer, exited <-chan struct{}) {
	t.Skip("the rig runs servers on Linux only")
	return nil, nil
}

func (l launch) command() *exec.Cmd { return exec.Command(l.Args[0], l.Args[1:]...) }

// reservePort returns a loopback port that was free a moment ago.
func reservePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
