package sshtest_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func TestTheDefaultReachesLoopbackTCPOnly(t *testing.T) {
	target := serve(t, echo)
	_, port, _ := net.SplitHostPort(target)
	_, d := start(t, nil)
	requireEcho(t, dial(t, d, "tcp", target))
	requireEcho(t, dial(t, d, "tcp", "localhost:"+port))

	// Were it allowed, this address would lead to the test's own server.
	_, err := d.DialContext(t.Context(), "tcp", "0.0.0.0:"+port)
	assert.ErrorIs(t, err, sshdial.ErrForwardingDenied)
	_, err = d.DialContext(t.Context(), "unix", t.TempDir()+"/s")
	assert.Error(t, err)
}

func TestDialGetsTheAddressAsWritten(t *testing.T) {
	_, d := start(t, &sshtest.Config{Dial: func(_ context.Context, network, addr string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_, _ = io.WriteString(far, network+" "+addr)
		}()
		return near, nil
	}})
	for network, addr := range map[string]string{"tcp": "db.internal:5432", "unix": "/run/db.sock"} {
		got, err := io.ReadAll(dial(t, d, network, addr))
		require.NoError(t, err)
		assert.Equal(t, network+" "+addr, string(got))
	}
}

func TestFailedOpensGetTheAnswersOfSSHD(t *testing.T) {
	for name, c := range map[string]struct {
		deny          bool
		network       string
		dialErr, want error
		reason        ssh.RejectionReason
		message       string
	}{
		"refused":          {false, "tcp", syscall.ECONNREFUSED, syscall.ECONNREFUSED, ssh.ConnectionFailed, "Connection refused"},
		"timed out":        {false, "tcp", os.ErrDeadlineExceeded, os.ErrDeadlineExceeded, ssh.ConnectionFailed, "Connection timed out"},
		"unknown name":     {false, "tcp", &net.DNSError{IsNotFound: true}, nil, ssh.ConnectionFailed, "Name or service not known"},
		"other":            {false, "tcp", errors.New("No route to host"), nil, ssh.ConnectionFailed, "No route to host"},
		"not permitted":    {false, "tcp", sshdial.ErrForwardingDenied, sshdial.ErrForwardingDenied, ssh.Prohibited, "open failed"},
		"missing socket":   {false, "unix", os.ErrNotExist, nil, ssh.ConnectionFailed, "open failed"},
		"disabled":         {true, "tcp", nil, sshdial.ErrForwardingDenied, ssh.Prohibited, "open failed"},
		"disabled, socket": {true, "unix", nil, sshdial.ErrForwardingDenied, ssh.ConnectionFailed, "open failed"},
	} {
		t.Run(name, func(t *testing.T) {
			addr := map[string]string{"tcp": "db.internal:5432", "unix": "/run/db.sock"}[c.network]
			_, d := start(t, &sshtest.Config{DenyForwarding: c.deny, Dial: func(_ context.Context, _, asked string) (net.Conn, error) {
				assert.False(t, c.deny)
				assert.Equal(t, addr, asked)
				return nil, c.dialErr
			}})
			_, err := d.DialContext(t.Context(), c.network, addr)
			var refusal *ssh.OpenChannelError
			require.ErrorAs(t, err, &refusal)
			assert.Equal(t, ssh.OpenChannelError{Reason: c.reason, Message: c.message}, *refusal)
			if c.want == nil {
				assert.NotErrorIs(t, err, sshdial.ErrForwardingDenied)
			} else {
				assert.ErrorIs(t, err, c.want)
			}
		})
	}
}

func TestAHalfCloseIsPassedOnEachWay(t *testing.T) {
	answersLast := serve(t, func(conn net.Conn) {
		question, _ := io.ReadAll(conn)
		_, _ = conn.Write(question)
	})
	heard := make(chan []byte, 1)
	listensLast := serve(t, func(conn net.Conn) {
		_ = conn.(*net.TCPConn).CloseWrite()
		late, _ := io.ReadAll(conn)
		heard <- late
	})
	_, d := start(t, nil)

	conn := dial(t, d, "tcp", answersLast)
	_, _ = io.WriteString(conn, "question")
	require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "question", string(answer))

	conn = dial(t, d, "tcp", listensLast)
	_, err = io.ReadAll(conn)
	require.NoError(t, err)
	_, _ = io.WriteString(conn, "late")
	require.NoError(t, conn.Close())
	assert.Equal(t, "late", string(<-heard))
}

func TestWritesReachTheTargetAfterTheClientHasGone(t *testing.T) {
	near, far := net.Pipe()
	_, d := start(t, &sshtest.Config{Dial: func(context.Context, string, string) (net.Conn, error) { return near, nil }})
	conn := dial(t, d, "tcp", "slow.internal:9")
	const size = 1 << 20
	_, err := conn.Write(make([]byte, size))
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	require.NoError(t, d.Close())

	_, err = io.WriteString(far, "a greeting that nobody reads")
	require.NoError(t, err)
	got, err := io.ReadAll(far)
	require.NoError(t, err)
	assert.Equal(t, size, len(got))
}

func TestWritesFailOnceTheTargetHasGone(t *testing.T) {
	target := serve(t, func(net.Conn) {})
	_, d := start(t, nil)
	conn := dial(t, d, "tcp", target)
	var err error
	for chunk := make([]byte, 32<<10); err == nil; {
		_, err = conn.Write(chunk)
	}
	assert.ErrorIs(t, err, syscall.EPIPE)
}

func TestARemoteForwardComesBackAfterADropAndFreesItsPort(t *testing.T) {
	target := serve(t, echo)
	srv, d := start(t, nil)
	forward, err := d.ForwardRemote(t.Context(), "", target)
	require.NoError(t, err)
	addr := forward.Addr().String()
	echoes := func() bool {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return false
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "x")
		n, _ := conn.Read(make([]byte, 1))
		return n == 1
	}
	require.True(t, echoes())
	srv.DropConnections()
	require.Eventually(t, echoes, 10*time.Second, 10*time.Millisecond)

	require.NoError(t, forward.Close())
	again, err := d.Listen(t.Context(), "tcp", addr)
	require.NoError(t, err)
	assert.NoError(t, again.Close())
}

func TestDenyForwardingRefusesListeners(t *testing.T) {
	_, d := start(t, &sshtest.Config{DenyForwarding: true})
	_, err := d.Listen(t.Context(), "tcp", "")
	assert.ErrorIs(t, err, sshdial.ErrForwardingDenied)
}

func TestADialThatEndsItsGoroutineIsRefused(t *testing.T) {
	_, d := start(t, &sshtest.Config{Dial: func(context.Context, string, string) (net.Conn, error) {
		runtime.Goexit() // as t.FailNow does
		return nil, net.ErrClosed
	}})
	_, err := d.DialTimeout("tcp", "db:1", 30*time.Second)
	assert.ErrorContains(t, err, "could not connect")
}
