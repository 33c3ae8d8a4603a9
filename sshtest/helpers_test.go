package sshtest_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, cfg *sshtest.Config) (*sshtest.Server, *sshdial.Dialer) {
	t.Helper()
	srv := sshtest.NewServer(t, cfg)
	return srv, newDialer(t, srv, srv.ClientConfig())
}

func newDialer(t *testing.T, srv *sshtest.Server, cfg *sshdial.Config) *sshdial.Dialer {
	t.Helper()
	d, err := sshdial.New(srv.URI(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

// serve runs handle for each connection to the address that it returns.
func serve(t *testing.T, handle func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var work sync.WaitGroup
	work.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			work.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		work.Wait()
	})
	return listener.Addr().String()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func dial(t *testing.T, d *sshdial.Dialer, network, addr string) net.Conn {
	t.Helper()
	conn, err := d.DialContext(t.Context(), network, addr)
	require.NoError(t, err)
	return conn
}

func requireEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.WriteString(conn, "ping")
	require.NoError(t, err)
	requireRead(t, conn, "ping")
}

func requireRead(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}
