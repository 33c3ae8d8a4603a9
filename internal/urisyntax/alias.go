package urisyntax

import (
	"errors"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/shell"
)

// CheckAlias is shell.CheckHost for a name that ssh_config may give a meaning. It can hold slashes, as
// systemd's vsock/3 does, but must not lead out of a folder when %h puts it in a path.
func CheckAlias(host string) error {
	parts := strings.Split(host, "/")
	if len(parts) > 1 && (parts[0] == "" || parts[len(parts)-1] == "" || slices.Contains(parts, "..")) {
		return errors.New("the host name is a path")
	}
	for _, part := range parts {
		if err := shell.CheckHost(part); err != nil {
			return err
		}
	}
	return nil
}

// isGuestAlias reports whether host is one of the names that libvirt's ssh_config gives its guests,
// in which the colon starts no port. The slash may be percent-encoded.
func isGuestAlias(host string) bool {
	for _, prefix := range []string{"qemu:system/", "qemu:session/", "qemu:system%2F", "qemu:session%2F"} {
		if guest, found := strings.CutPrefix(host, prefix); found {
			return !strings.Contains(guest, ":")
		}
	}
	return false
}
