package transfer

import (
	"context"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/fault"
)

func TestAListingIsCutOffOnlyPastItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard atomic.Int64
		heard.Store(5000)
		ctx, stop := limitListing(t.Context(), &heard, 100)
		defer stop()
		heard.Add(100)
		time.Sleep(time.Minute)
		assert.NoError(t, ctx.Err())
		heard.Add(1)
		<-ctx.Done()
		assert.Equal(t, errLongListing, context.Cause(ctx))
	})
}

func TestTheThrottleFillsALongLinkAndSparesASlowOne(t *testing.T) {
	const roundTrip = 100 * time.Millisecond
	for bytesPerSecond, want := range map[int]struct{ least, most int }{
		1 << 30:   {8*window - blockSize, 8 * window},
		500 << 10: {leastInFlight, 2 * leastInFlight},
	} {
		synctest.Test(t, func(t *testing.T) {
			throttle := newThrottle(func() time.Duration { return roundTrip }, 8)
			var linkFree time.Time
			for range 1000 {
				release := throttle.admit(blockSize)
				linkFree = time.Now().Add(max(0, time.Until(linkFree)) + blockSize*time.Second/time.Duration(bytesPerSecond))
				time.AfterFunc(time.Until(linkFree)+roundTrip, release)
			}
			time.Sleep(time.Minute)
			throttle.mu.Lock()
			defer throttle.mu.Unlock()
			assert.Zero(t, throttle.inFlight)
			assert.GreaterOrEqual(t, throttle.limit, want.least)
			assert.LessOrEqual(t, throttle.limit, want.most)
		})
	}
}

func TestAfterALossLoginsAreTriedForHalfAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, began := &fault.Error{Stage: fault.Connect, Err: syscall.ECONNREFUSED}, time.Now()
		_, err := keepTrying(t.Context(), func(context.Context) (*session, error) { return nil, down })
		assert.ErrorIs(t, err, down)
		assert.InDelta(t, 33, time.Since(began).Seconds(), 3)
	})
}
