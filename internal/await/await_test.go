package await

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallGivesUpAfterTheGraceAndDiscardsALateResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began, discarded := time.Now(), make(chan int)
		_, err := Call(ctx, time.Minute, func() (int, error) {
			time.Sleep(time.Hour)
			return 7, nil
		}, func(late int) { discarded <- late })
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second+time.Minute, time.Since(began))
		assert.Equal(t, 7, <-discarded)
	})
}

func TestCallCarriesAPanicAsAnError(t *testing.T) {
	for _, ctx := range []context.Context{context.Background(), t.Context()} {
		_, err := Call(ctx, 0, func() (int, error) { panic("mine") }, nil)
		var caught *Panic
		require.ErrorAs(t, err, &caught)
		assert.Equal(t, "mine", caught.Value)
	}
}

func TestAQueueKeepsItsOrderAndWaitsOnlyOnceForACallThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		ran, release, began := make(chan int, 2*maxQueued), make(chan bool), time.Now()
		q.Do(func() { panic("mine") })
		q.Do(func() { <-release })
		for i := range 2 * maxQueued {
			q.Do(func() { ran <- i })
		}
		assert.Equal(t, Grace, time.Since(began))
		close(release)
		synctest.Wait()
		require.Len(t, ran, maxQueued)
		for i := range maxQueued {
			require.Equal(t, i, <-ran)
		}
		q.Do(func() { ran <- 0 })
		assert.Len(t, ran, 1, "it waits again once it has caught up")
	})
}
