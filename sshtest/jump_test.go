package sshtest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func TestClientConfigLeadsThroughEachJumpHost(t *testing.T) {
	service := serve(t, echo)
	outer := sshtest.NewServer(t, nil)
	inner := sshtest.NewServer(t, &sshtest.Config{Jump: outer})
	web, d := start(t, &sshtest.Config{Jump: inner})
	conn := dial(t, d, "tcp", service)
	requireEcho(t, conn)
	assert.Equal(t, []int{1, 1, 1}, []int{outer.Handshakes(), inner.Handshakes(), web.Handshakes()})

	outer.DropConnections()
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, sshdial.ErrConnectionLost)
	requireEcho(t, dial(t, d, "tcp", service))
	assert.Equal(t, 2, outer.Handshakes())
}

func TestOnlyTheJumpHostsOwnKeyIsTrusted(t *testing.T) {
	gate := sshtest.NewServer(t, nil)
	web, d := start(t, &sshtest.Config{Jump: gate})
	gate.RotateHostKey()
	assert.ErrorIs(t, d.Connect(t.Context()), sshdial.ErrHostKeyUnknown)
	assert.Zero(t, web.Handshakes())
}

func TestAGroupReachesSeveralServersWithOneLoginAtTheirJumpHost(t *testing.T) {
	gate := sshtest.NewServer(t, nil)
	web, db := sshtest.NewServer(t, &sshtest.Config{Jump: gate}), sshtest.NewServer(t, &sshtest.Config{Jump: gate})
	cfg := web.ClientConfig()
	cfg.HostKeys = append(cfg.HostKeys, db.ClientConfig().HostKeys...)
	group, err := sshdial.NewGroup(cfg)
	require.NoError(t, err)
	defer group.Close()
	for _, srv := range []*sshtest.Server{web, db} {
		d, err := group.Dialer(srv.URI())
		require.NoError(t, err)
		require.NoError(t, d.Connect(t.Context()))
	}
	assert.Equal(t, 1, gate.Handshakes())
}
