package pool_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/remote/remotetest"
)

func TestLingeringDoesNotUseUpClosesPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// It dies of its first output after the linger, which comes later than Close would wait from the start.
		p := poolTo(t, func(s *remotetest.Stream) {
			takes(s)
			for !await.IsClosed(s.Closed) {
				time.Sleep(5 * time.Second)
				go func() { _, _ = io.WriteString(s.Output, "tick") }()
			}
			s.LetGo()
		})
		write(t, startCommand(t, p), 32<<10)
		began := time.Now()
		assert.NoError(t, p.Close())
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestCloseWaitsForASlowReaderButNotForOneThatStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// All of it waits inside the server, where no progress shows.
		slow := poolTo(t, endsAfter(9*time.Second))
		write(t, mustDial(t, slow), 1<<20)
		began := time.Now()
		assert.NoError(t, slow.Close())
		assert.Equal(t, 9*time.Second, time.Since(began))

		stopped := poolTo(t, nil)
		write(t, mustDial(t, stopped), 1000)
		assert.ErrorContains(t, stopped.Close(), "had not taken them")
	})
}

func TestShutdownOutlastsASilenceThatCloseWouldNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const silence = 20 * time.Second
		p := poolTo(t, endsAfter(silence))
		write(t, mustDial(t, p), 1<<20)
		time.AfterFunc(silence, p.Conn(0).Silence())
		began := time.Now()
		assert.NoError(t, p.Shutdown(within(t, time.Minute)))
		assert.Equal(t, silence, time.Since(began))
	})
}
