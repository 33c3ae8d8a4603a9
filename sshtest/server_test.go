package sshtest_test

import (
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func TestOnlyTheKeyAndThePasswordLogInAndAreCounted(t *testing.T) {
	srv, keyOnly := sshtest.NewServer(t, &sshtest.Config{Password: "sesame"}), sshtest.NewServer(t, nil)
	login := func(srv *sshtest.Server, auth sshdial.Auth) error {
		cfg := srv.ClientConfig()
		cfg.Auth = []sshdial.Auth{auth}
		return newDialer(t, srv, cfg).Connect(t.Context())
	}
	assert.ErrorIs(t, login(srv, sshdial.Password("wrong")), sshdial.ErrAuth)
	assert.ErrorIs(t, login(srv, sshdial.Key(keyOnly.ClientKey())), sshdial.ErrAuth)
	assert.ErrorIs(t, login(keyOnly, sshdial.Password("")), sshdial.ErrAuth)
	assert.Zero(t, srv.Handshakes())

	assert.NoError(t, login(srv, sshdial.Password("sesame")))
	assert.NoError(t, login(srv, sshdial.Key(srv.ClientKey())))
	assert.Equal(t, 2, srv.Handshakes())
}

func TestAPlainClientLogsInAndHasKeepalivesAnswered(t *testing.T) {
	srv := sshtest.NewServer(t, nil)
	signer, err := ssh.ParsePrivateKey(srv.ClientKey())
	require.NoError(t, err)
	client, err := ssh.Dial("tcp", srv.Addr(), &ssh.ClientConfig{
		User: "anyone", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(srv.HostKey()),
	})
	require.NoError(t, err)
	defer client.Close()
	_, _, err = client.SendRequest("keepalive@openssh.com", true, nil)
	assert.NoError(t, err)
}

func TestDropConnectionsBreaksConnsAndTheNextDialLogsInAgain(t *testing.T) {
	target := serve(t, echo)
	srv, d := start(t, nil)
	conn := dial(t, d, "tcp", target)
	srv.DropConnections()
	_, err := io.ReadAll(conn)
	require.ErrorIs(t, err, sshdial.ErrConnectionLost)

	requireEcho(t, dial(t, d, "tcp", target))
	assert.Equal(t, 2, srv.Handshakes())
}

func TestRotateHostKeyAffectsOnlyLaterLogins(t *testing.T) {
	target := serve(t, echo)
	srv, d := start(t, nil)
	conn := dial(t, d, "tcp", target)
	srv.RotateHostKey()
	requireEcho(t, conn)

	srv.DropConnections()
	_, err := d.DialContext(t.Context(), "tcp", target)
	assert.ErrorIs(t, err, sshdial.ErrHostKeyChanged)
	assert.NoError(t, newDialer(t, srv, srv.ClientConfig()).Connect(t.Context()))
}

func TestTrafficWaitsForTheLastResume(t *testing.T) {
	target := serve(t, echo)
	srv, d := start(t, nil)
	conn := dial(t, d, "tcp", target)
	first, second := srv.Stall(), srv.Stall()
	first()
	first()
	_, err := io.WriteString(conn, "held")
	require.NoError(t, err)
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, newDialer(t, srv, srv.ClientConfig()).Connect(ctx), context.DeadlineExceeded)

	second()
	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	requireRead(t, conn, "held")
}

func TestAStallTripsKeepalives(t *testing.T) {
	target := serve(t, echo)
	srv := sshtest.NewServer(t, nil)
	cfg := srv.ClientConfig()
	cfg.KeepAlive = 100 * time.Millisecond
	conn := dial(t, newDialer(t, srv, cfg), "tcp", target)
	defer srv.Stall()()
	_, err := io.ReadAll(conn)
	assert.ErrorIs(t, err, sshdial.ErrConnectionLost)
}

func TestCloseLeavesNothingBehindEvenWhileStalled(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	srv, d := start(t, &sshtest.Config{
		Dial: func(context.Context, string, string) (net.Conn, error) {
			neverRead, _ := net.Pipe()
			return neverRead, nil
		},
		Exec: func(ctx context.Context, c sshdial.Command) int {
			for ctx.Err() == nil {
				_, _ = c.Stdout.Write(make([]byte, 32<<10))
			}
			return 0
		},
	})
	_, err := io.WriteString(dial(t, d, "unix", "/run/stuck.sock"), "undeliverable")
	require.NoError(t, err)
	_, err = d.DialCommand(t.Context(), "yes")
	require.NoError(t, err)
	remote, err := d.Listen(t.Context(), "tcp", "")
	require.NoError(t, err)
	srv.Stall()
	silent, err := net.Dial("tcp", srv.Addr())
	require.NoError(t, err)
	defer silent.Close()

	require.NoError(t, srv.Close())
	require.NoError(t, srv.Close())
	for _, addr := range []string{srv.Addr(), remote.Addr().String()} {
		freed, err := net.Listen("tcp", addr)
		require.NoError(t, err)
		require.NoError(t, freed.Close())
	}
	_ = d.Close()
}
