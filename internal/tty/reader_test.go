//go:build unix

package tty

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReaderThatWakesToFindTheInputTakenDoesNotWait(t *testing.T) {
	var ends [2]int
	require.NoError(t, syscall.Pipe(ends[:])) // unlike os.Pipe's, these block, as os.Stdin does
	in, out := unchangedFile{os.NewFile(uintptr(ends[0]), "in")}, os.NewFile(uintptr(ends[1]), "out")
	defer in.Close()
	_, err := out.WriteString("x")
	require.NoError(t, err)

	buf := make([]byte, 8)
	for _, want := range []string{"x", ""} {
		n, err := in.Read(buf)
		require.NoError(t, err)
		assert.Equal(t, want, string(buf[:n]))
	}
	require.NoError(t, out.Close())
	reader, err := NewReader(in.File)
	require.NoError(t, err)
	defer reader.Close()
	_, err = reader.Read(buf)
	assert.ErrorIs(t, err, io.EOF)
}
