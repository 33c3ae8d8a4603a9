package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func startApp(t *testing.T, srv *sshtest.Server) (*app, *strings.Builder) {
	t.Helper()
	var out strings.Builder
	a, err := newApp(srv.URI(), srv.ClientConfig(), &out)
	require.NoError(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a, &out
}

func TestHealthAsksTheServiceBehindTheHost(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/healthz", r.URL.Path)
	}))
	defer service.Close()
	a, out := startApp(t, sshtest.NewServer(t, &sshtest.Config{
		Dial: func(_ context.Context, _, addr string) (net.Conn, error) {
			assert.Equal(t, "shop.internal:8080", addr)
			return net.Dial("tcp", service.Listener.Addr().String())
		},
	}))
	require.NoError(t, a.do(t.Context(), "health", "shop.internal:8080"))
	assert.Equal(t, "shop.internal:8080 is healthy\n", out.String())
}

func TestHealthReportsAHostThatDoesNotForward(t *testing.T) {
	a, _ := startApp(t, sshtest.NewServer(t, &sshtest.Config{DenyForwarding: true}))
	assert.ErrorIs(t, a.do(t.Context(), "health", "shop.internal:8080"), sshdial.ErrForwardingDenied)
}

func TestRestartQuotesTheUnit(t *testing.T) {
	a, out := startApp(t, sshtest.NewServer(t, &sshtest.Config{
		Exec: func(_ context.Context, c sshdial.Command) int {
			assert.Equal(t, `systemctl restart -- 'ann'\''s shop'`, c.Line)
			return 0
		},
	}))
	require.NoError(t, a.do(t.Context(), "restart", "ann's shop"))
	assert.Equal(t, "restarted ann's shop\n", out.String())
}

func TestRestartTellsWhyItFailed(t *testing.T) {
	a, _ := startApp(t, sshtest.NewServer(t, &sshtest.Config{
		Exec: func(_ context.Context, c sshdial.Command) int {
			fmt.Fprintln(c.Stderr, "no such unit")
			return 5
		},
	}))
	assert.ErrorContains(t, a.do(t.Context(), "restart", "shop"), "no such unit")
}

func TestRestartAdmitsDoubtAfterALostConnection(t *testing.T) {
	running := make(chan struct{})
	srv := sshtest.NewServer(t, &sshtest.Config{
		Exec: func(ctx context.Context, _ sshdial.Command) int {
			close(running)
			<-ctx.Done()
			return 0
		},
	})
	a, _ := startApp(t, srv)
	go func() {
		<-running
		srv.DropConnections()
	}()
	assert.ErrorContains(t, a.do(t.Context(), "restart", "shop"), "may or may not")
}

func TestAHostWithAnotherKeyIsRefused(t *testing.T) {
	srv := sshtest.NewServer(t, nil)
	a, _ := startApp(t, srv)
	srv.RotateHostKey()
	assert.ErrorIs(t, a.do(t.Context(), "restart", "shop"), sshdial.ErrHostKeyChanged)
	assert.Zero(t, srv.Handshakes())
}
