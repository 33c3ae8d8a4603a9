package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/rig"
)

func TestWaitOutlastsAHostThatIsBooting(t *testing.T) {
	t.Parallel()
	server := rig.StartSSHD(t, rig.SSHDConfig{Stopped: true})
	known := filepath.Join(rig.Dir(t), "known_hosts")
	waiting := map[string]process{}
	for verb, args := range map[string][]string{
		"run":    {"h", "true"},
		"stdio":  {"h", rig.Echo(t, "tcp")},
		"doctor": {"-oStrictHostKeyChecking=accept-new", "-oUserKnownHostsFile=" + known, "h"},
	} {
		waiting[verb] = start(t, against(t, server, verb, append([]string{"--wait", "1m"}, args...)...))
		waiting[verb].stderr.Expect("refused")
	}
	server.Start()
	for verb, p := range waiting {
		r := p.result()
		assert.Zero(t, r.status, "%s: %s", verb, r.stderr)
		assert.Equal(t, 1, strings.Count(r.stderr, "\n"), r.stderr)
	}
	assert.NoFileExists(t, known, "doctor saves no host key")
}

func TestWaitEndsWithTheCause(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"run", "doctor"} {
		r := finish(t, command(t, verb, "-Fnone", "--wait=300ms", rig.ClosedPort(t)))
		assert.Equal(t, statusFailure, r.status)
		assert.Contains(t, r.stdout+r.stderr, "refused")
	}
	untrusted := against(t, rig.StartSSHD(t, rig.SSHDConfig{}), "run", "--wait=3600", "-oUserKnownHostsFile=none", "h")
	assertFailure(t, finish(t, untrusted), "is unknown")
}
