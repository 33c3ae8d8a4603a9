package urisyntax

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSplitReadsAURIAsVirshDoes(t *testing.T) {
	parts, err := Split(" QEMU+ssh://ann:p%2Fw@[::1]:2222/system?KeyFile=a+b;no_tty=0&no_tty=1 ")
	require.NoError(t, err)
	assert.Equal(t, Parts{
		Scheme: "qemu+ssh", User: "ann", Password: "p/w", HasPassword: true, Host: "::1", Port: 2222, Path: "/system",
		Query: "keyfile=a%2Bb&no_tty=1",
	}, parts)
}

func TestSplitRefusesWhatCouldBeAnOptionWithoutRepeatingIt(t *testing.T) {
	for _, text := range []string{"-oProxyCommand=hunter2", "ssh://$(hunter2)@box", "ann:hunter2@box", "ssh://box:hunter2"} {
		_, err := Split(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFlagIsANumberOrATruthValue(t *testing.T) {
	for value, want := range map[string]bool{"1": true, "2": true, "TRUE": true, "0": false, "false": false} {
		on, err := Query("").With("no_verify", value).Flag("no_verify")
		require.NoError(t, err)
		assert.Equal(t, want, on, value)
	}
	_, err := Query("no_verify=").Flag("no_verify")
	assert.Error(t, err)
}
