package await_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/await"
)

func TestAFailureIsSharedWithThoseWhoWaitedAndNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			flights  await.Flights[string, int]
			callers  sync.WaitGroup
			calls    int
			declined = errors.New("declined")
		)
		ask := func() {
			_, err := flights.Do(t.Context(), "key", nil, func() (int, error) {
				calls++
				time.Sleep(time.Minute)
				return 0, declined
			})
			assert.ErrorIs(t, err, declined)
		}
		for range 10 {
			callers.Go(ask)
		}
		callers.Wait()
		assert.Equal(t, 1, calls)
		ask()
		assert.Equal(t, 2, calls)
	})
}

func TestACallerWhoGivesUpOrPanicsLeavesTheCallToTheNext(t *testing.T) {
	for _, panics := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var flights await.Flights[string, int]
			hasty, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go await.Catch(func() (int, error) { //nolint:errcheck // only the second caller matters
				return flights.Do(hasty, "key", nil, func() (int, error) {
					if <-hasty.Done(); panics {
						panic("the prompt is broken")
					}
					return 0, hasty.Err()
				})
			})
			synctest.Wait()
			answer, err := flights.Do(t.Context(), "key", nil, func() (int, error) { return 7, nil })
			assert.NoError(t, err)
			assert.Equal(t, 7, answer)
		})
	}
}
