package sshtest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func TestExecGetsTheTerminalAndItsLaterSizes(t *testing.T) {
	_, d := start(t, &sshtest.Config{Exec: func(_ context.Context, c sshdial.Command) int {
		if c.Terminal != nil {
			fmt.Fprint(c.Stdout, c.TTY, c.Terminal.Term, c.Terminal.Size, c.Terminal.NoEcho, <-c.Terminal.Resize)
		}
		return 0
	}})
	for noEcho, want := range map[bool]string{true: "truevt100{30 100} true {50 132}", false: "truevt100{30 100} false {50 132}"} {
		resize := make(chan sshdial.WindowSize, 1)
		resize <- sshdial.WindowSize{Rows: 50, Cols: 132}
		terminal := &sshdial.Terminal{Term: "vt100", Size: sshdial.WindowSize{Rows: 30, Cols: 100}, NoEcho: noEcho, Resize: resize}
		var out strings.Builder
		require.NoError(t, d.Run(t.Context(), sshdial.Command{Terminal: terminal, Stdout: &out}))
		assert.Equal(t, want, out.String())
	}
	var out strings.Builder
	require.NoError(t, d.Run(t.Context(), sshdial.Command{Stdout: &out}))
	assert.Empty(t, out.String())
}

func TestExecCatchesSignalsUntilTERM(t *testing.T) {
	signals := make(chan string, 1)
	_, d := start(t, &sshtest.Config{Exec: func(ctx context.Context, c sshdial.Command) int {
		for _, name := range []string{"HUP", "INT", "TERM"} {
			assert.NoError(t, ctx.Err())
			signals <- name
			assert.Equal(t, name, <-c.Signals)
		}
		<-ctx.Done()
		return 0
	}})
	assert.NoError(t, d.Run(t.Context(), sshdial.Command{Line: "serve", Signals: signals}))
}

func TestASignalThatExecDoesNotReceiveEndsIt(t *testing.T) {
	t.Parallel()
	signals := make(chan string, 1)
	signals <- "INT"
	_, d := start(t, &sshtest.Config{Exec: func(ctx context.Context, _ sshdial.Command) int {
		<-ctx.Done()
		return 130
	}})
	assert.Equal(t, &sshdial.ExitError{Status: 130}, d.Run(t.Context(), sshdial.Command{Line: "sleep", Signals: signals}))
}
