//go:build unix

package tty_test

import (
	"io"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/tty"
)

func TestReadersThatShareAFileCanAllBeCancelled(t *testing.T) {
	var ends [2]int
	require.NoError(t, syscall.Pipe(ends[:])) // unlike os.Pipe's, these block, as os.Stdin does
	in, out := os.NewFile(uintptr(ends[0]), "in"), os.NewFile(uintptr(ends[1]), "out")
	defer in.Close()
	defer out.Close()

	var reading sync.WaitGroup
	taken, passed := io.Pipe()
	readers := make([]*tty.Reader, 8)
	for i := range readers {
		reader, err := tty.NewReader(in)
		require.NoError(t, err)
		readers[i] = reader
		reading.Go(func() {
			defer reader.Close()
			_, _ = io.Copy(passed, reader)
		})
	}
	for range 2000 {
		_, err := out.WriteString("x")
		require.NoError(t, err)
		_, err = taken.Read(make([]byte, 1))
		require.NoError(t, err)
	}
	for _, reader := range readers {
		reader.Cancel()
	}
	ended := make(chan struct{})
	go func() { reading.Wait(); close(ended) }()
	require.True(t, await.Within(10*time.Second, ended), "a Read is still waiting for input")
}
