package stream

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

// A pipeCarrier has no buffer, so a Write lasts until the other side has read it all.
type pipeCarrier struct {
	*io.PipeReader
	*io.PipeWriter
}

func (c pipeCarrier) CloseWrite() error { return c.PipeWriter.Close() }
func (c pipeCarrier) Close() error      { return errors.Join(c.PipeReader.Close(), c.PipeWriter.Close()) }
func (c pipeCarrier) Err() error        { return nil }

func pipes() (near, far pipeCarrier) {
	near.PipeReader, far.PipeWriter = io.Pipe()
	far.PipeReader, near.PipeWriter = io.Pipe()
	return near, far
}

func over(c Carrier) *Conn { return New(c, Addr("pipe", "near"), Addr("pipe", "far"), nil) }

func TestConnPassesTheConformanceSuite(t *testing.T) {
	nettest.TestConn(t, func() (c1, c2 net.Conn, stop func(), err error) {
		near, far := pipes()
		c1, c2 = over(near), over(far)
		return c1, c2, func() { _, _ = c1.Close(), c2.Close() }, nil
	})
}

func TestBytesAreInFlightUntilTheCallerHasReadAnAnswerThatCameAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipes()
		conn, one := over(near), make([]byte, 1)
		defer conn.Abort()
		inFlight := func() int64 {
			synctest.Wait()
			return conn.Backlog().InFlight
		}
		_, _ = far.Write(one) // a greeting
		synctest.Wait()
		_, _ = conn.Write(make([]byte, 10))
		_, _ = conn.Read(one)
		assert.EqualValues(t, 10, inFlight())

		_, _ = io.CopyN(io.Discard, far, 10)
		_, _ = far.Write(one)
		assert.EqualValues(t, 10, inFlight())
		_, _ = conn.Read(one)
		assert.Zero(t, inFlight())
	})
}

func TestNoCallerWaitsForABrokenCarrierThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := pipes()
		conn, cause := over(near), errors.New("lost")
		_, _ = io.WriteString(far, "last words")
		time.AfterFunc(time.Minute, func() { conn.Break(cause) })
		_, err := conn.Write(make([]byte, 1<<20))
		assert.Equal(t, cause, err)
		got, err := io.ReadAll(conn)
		assert.Equal(t, "last words", string(got))
		assert.Equal(t, cause, err)
		require.NoError(t, conn.Close())
		<-conn.Done()
	})
}
