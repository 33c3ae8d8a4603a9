package hostkey

import (
	"strings"

	"golang.org/x/crypto/ssh"
)

// PinLines returns the pins as a known_hosts file for a program that connects to this host alone.
// Fingerprints cannot be written there, and are left out.
func (c Checker) PinLines() string {
	var lines strings.Builder
	for _, pinned := range c.pinned() {
		lines.WriteString(map[marker]string{authorityMarker: "@cert-authority ", revokedMarker: "@revoked "}[pinned.marker])
		lines.WriteString(AnyHostLine(pinned.key))
	}
	return lines.String()
}

// AnyHostLine returns a known_hosts line that trusts key under every name.
func AnyHostLine(key ssh.PublicKey) string { return "* " + string(ssh.MarshalAuthorizedKey(key)) }

// Name is the host as known_hosts spells it.
func (c Checker) Name() string { return c.name() }
