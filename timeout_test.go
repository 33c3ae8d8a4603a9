package sshdial_test

import (
	"context"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/rig"
)

func TestConnectTimeoutStartsAfreshForEachAttempt(t *testing.T) {
	t.Parallel()
	// The attempts are a second apart, so the third is past ConnectTimeout.
	cfg := &sshdial.Config{Isolated: true, Options: []string{"ConnectTimeout=1", "ConnectionAttempts=3"}}
	requireFailure(t, connect(t, rig.ClosedPort(t), cfg), sshdial.StageConnect, syscall.ECONNREFUSED)
	cfg.Timeout = 500 * time.Millisecond
	requireFailure(t, connect(t, rig.ClosedPort(t), cfg), sshdial.StageConnect, context.DeadlineExceeded)
}

// touchAgent signs only after a while, as one with a token does.
type touchAgent struct {
	agent.Agent
	after time.Duration
}

func (a touchAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	<-time.After(a.after)
	return a.Agent.Sign(key, data)
}

func TestConnectTimeoutDoesNotCoverAnAgentsSignature(t *testing.T) {
	t.Parallel()
	host, slow := startSSHD(t), touchAgent{agent.NewKeyring(), 7 * time.Second}
	require.NoError(t, slow.Add(agent.AddedKey{PrivateKey: host.Key.Private}))
	socket := rig.ServeAgent(t, func(conn net.Conn) { _ = agent.ServeAgent(slow, conn) })
	cfg := withOptions(trusting(host, sshdial.Agent(socket)), "ConnectTimeout=6")
	patient := newDialer(t, host.URI(), cfg)
	connected := inBackground(func() error { return patient.Connect(t.Context()) })
	cfg.Timeout = 6 * time.Second
	assert.ErrorIs(t, connect(t, host.URI(), cfg), context.DeadlineExceeded, "the program's own Timeout does")
	assert.NoError(t, receive(t, connected))
}
