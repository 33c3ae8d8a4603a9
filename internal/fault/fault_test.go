package fault_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/fault"
)

func TestErrorReadsAsHostCauseAndHint(t *testing.T) {
	full := &fault.Error{Stage: fault.Auth, Host: "db", Err: fault.ErrAuth, Hint: "add the key"}
	assert.EqualError(t, full, "sshdial: db: login refused; add the key")
	assert.ErrorIs(t, full, fault.ErrAuth)

	assert.EqualError(t, &fault.Error{Stage: fault.Config}, "sshdial: config failed")
	assert.EqualError(t, &fault.Error{Host: "db", Err: errors.New("\x1b[2J")}, `sshdial: db: \x1b[2J`)
}

func TestALostConnectionIsNeitherATimeoutNorTemporary(t *testing.T) {
	assert.True(t, (&fault.Error{Err: fmt.Errorf("dialling: %w", context.DeadlineExceeded)}).Timeout())
	assert.False(t, (&fault.Error{Err: context.Canceled}).Timeout())

	lost := &fault.Error{Err: errors.Join(fault.ErrConnectionLost, os.ErrDeadlineExceeded)}
	assert.False(t, lost.Timeout())
	assert.False(t, lost.Temporary())
}

func TestAtFillsInOnlyWhatIsMissingAndOnACopy(t *testing.T) {
	assert.Equal(t, &fault.Error{Stage: fault.Open, Host: "db", Err: io.EOF}, fault.At(fault.Open, "db", io.EOF))

	inner := &fault.Error{Stage: fault.Auth, Hint: "add the key", Err: fault.ErrAuth}
	placed := fault.At(fault.Handshake, "gate", inner)
	assert.Equal(t, &fault.Error{Stage: fault.Auth, Host: "gate", Hint: "add the key", Err: fault.ErrAuth}, placed)
	assert.Empty(t, inner.Host)
	assert.Equal(t, placed, fault.At(fault.Connect, "db", placed))
}

func TestWordedMatchesEveryCause(t *testing.T) {
	err := fault.WithMessage("it broke", fault.ErrConnectionLost, io.ErrClosedPipe)

	assert.EqualError(t, err, "it broke")
	assert.ErrorIs(t, err, fault.ErrConnectionLost)
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestExitErrorTellsHowTheCommandEnded(t *testing.T) {
	assert.EqualError(t, &fault.ExitError{Status: 2, Stderr: []byte("no file\n")}, "command exited with status 2: no file")
	assert.EqualError(t, &fault.ExitError{Status: 143, Signal: "TERM"}, "command was ended by signal TERM")
	assert.EqualError(t, &fault.ExitError{Status: -1}, "command ended without an exit status")
}
