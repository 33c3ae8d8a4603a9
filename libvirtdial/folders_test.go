package libvirtdial

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These two look at lists, since a dial would reach the machine's own daemon and certificates.

func TestLocalSocketsFollowTheURIAndTheUser(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", "/rt")
	system, session := systemFolder+"/", filepath.FromSlash("/rt/libvirt")+"/"
	for _, c := range []struct {
		uri  string
		root bool
		want []string
	}{
		{"qemu:///system", false, []string{system + "virtqemud-sock", system + "libvirt-sock"}},
		{"lxc+unix:///?mode=direct", true, []string{system + "virtlxcd-sock"}},
		{"remote:///", true, []string{system + "libvirt-sock"}},
		{"qemu:///session", false, []string{session + "virtqemud-sock", session + "libvirt-sock"}},
		{"vbox:///session?mode=legacy", true, []string{session + "libvirt-sock", system + "libvirt-sock"}},
		{"test+unix:///default?mode=legacy", false, []string{session + "libvirt-sock", system + "libvirt-sock"}},
		{"qemu:///session?socket=/s", true, []string{"/s"}},
	} {
		u, err := parseURI(c.uri)
		require.NoError(t, err)
		assert.Equal(t, c.want, u.socketsIn(u.localFolders(c.root)...), c.uri)
	}
}

func TestOnlyRootPrefersTheSystemsCertificates(t *testing.T) {
	t.Parallel()
	assert.Equal(t, filepath.FromSlash("/h/.pki/libvirt/cacert.pem"), defaultLayouts("/h", false)[0].authority)
	if runtime.GOOS == "windows" {
		assert.Empty(t, defaultLayouts("", false), `any user can make C:\etc`)
		return
	}
	assert.Equal(t, "/etc/pki/CA/cacert.pem", defaultLayouts("/h", false)[1].authority)
	assert.Equal(t, "/etc/pki/libvirt/private/clientkey.pem", defaultLayouts("/h", true)[0].key)
	assert.Len(t, defaultLayouts("", false), 1)
}
