package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/rig"
)

func TestHostsShareOneBastionLoginAndAreEachTrustedOnce(t *testing.T) {
	names := []string{"node1.internal", "node2.internal", "node3.internal"}
	bastion, node := rig.StartSSHD(t, rig.SSHDConfig{Names: names}), rig.StartSSHD(t, rig.SSHDConfig{})
	var hosts, known []string
	for _, name := range names {
		hosts = append(hosts, node.URIAt(fmt.Sprintf("%s:%d", name, node.Port)))
		known = append(known, fmt.Sprintf("[%s]:%d", name, node.Port))
	}
	var asked []string
	cfg := sshdial.Config{
		Isolated:        true,
		Auth:            []sshdial.Auth{sshdial.Key(bastion.Key.PEM), sshdial.Key(node.Key.PEM)},
		KnownHostsFiles: []string{filepath.Join(t.TempDir(), "known_hosts"), bastion.KnownHosts},
		Prompt: sshdial.Prompt{Trust: func(_ context.Context, k sshdial.HostKey) (bool, error) {
			asked = append(asked, k.Host)
			return len(asked) != 2, nil
		}},
	}

	var out strings.Builder
	command := sshdial.Command{Line: "echo up", Stdout: &out}
	require.ErrorIs(t, run(t.Context(), bastion.URI(), cfg, hosts, command), sshdial.ErrHostKeyUnknown)
	assert.Equal(t, fmt.Sprintf("== %s\nup\n== %s\n== %s\nup\n", hosts[0], hosts[1], hosts[2]), out.String())
	assert.Equal(t, known, asked)
	assert.Equal(t, 1, bastion.Logins())

	require.NoError(t, run(t.Context(), bastion.URI(), cfg, hosts, command))
	assert.Equal(t, known[1:2], asked[3:], "only the refused host is asked about again")
}
