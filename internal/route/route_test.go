package route

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/hostkey"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

func request(t *testing.T, config string) Request {
	file := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(file, []byte(config+"\nHost *\nUser ann\n"), 0o600))
	return Request{Query: sshconfig.Query{Host: "db", File: file, Isolated: true, Log: slog.New(slog.DiscardHandler)}}
}

func TestOnlyTheFirstOfAListIsReachedByItsOwnProxyJump(t *testing.T) {
	hops, err := Resolve(t.Context(), request(t, "Host db\nProxyJump a,b:2222\nHost a\nProxyJump outer\nHost b\nProxyJump unused"))
	require.NoError(t, err)
	var names []string
	for _, hop := range hops {
		names = append(names, hop.Name)
	}
	assert.Equal(t, []string{"outer", "a", "b:2222", "db"}, names)
}

func TestALoopOfJumpHostsIsAnError(t *testing.T) {
	_, err := Resolve(t.Context(), request(t, "Host *\nProxyJump gate"))
	assert.ErrorContains(t, err, "loop")
}

func TestAJumpHostGetsNoPasswordAndIsStillChecked(t *testing.T) {
	r := request(t, "Host db\nProxyJump gate")
	r.Config = Choices{Auth: []auth.Source{{Kind: auth.Password, Password: "secret"}}, Policy: new(hostkey.Ignore)}
	hops, err := Resolve(t.Context(), r)
	require.NoError(t, err)
	gate, db := hops[0], hops[1]
	assert.Empty(t, gate.Auth.Explicit)
	assert.Equal(t, hostkey.Ask, gate.HostKeys.Policy)
	assert.Len(t, db.Auth.Explicit, 1)
	assert.Equal(t, hostkey.Ignore, db.HostKeys.Policy)
}
