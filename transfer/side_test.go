package transfer

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/fault"
)

func TestACallThatLosesEveryConnectionSaysThatItGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost := &session{wire: &wire{cause: fault.ErrConnectionLost, ended: make(chan struct{})}}
		close(lost.wire.ended)
		var tries int
		err := newSide("remote").retry(t.Context(), func(bool) (*session, error) {
			tries++
			return lost, lost.err()
		})
		assert.Equal(t, 10, tries)
		assert.ErrorIs(t, err, fault.ErrConnectionLost)
		assert.ErrorContains(t, err, "gave up after 10 losses in a row with no progress")
	})
}
