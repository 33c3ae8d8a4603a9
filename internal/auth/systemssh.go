package auth

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sshdial/sshdial/internal/fault"
)

// skipUnimplemented records each way to log in that ssh would have tried here, and that we lack.
// A way counts only if it is configured and the server would take it, so that a plain wrong key
// is not tried again through ssh.
func (l *Login) skipUnimplemented() {
	lack := func(what string) {
		l.skip(what, fault.WithMessage("not tried, since sshdial does not implement it", fault.ErrNeedsSystemSSH))
	}
	takesKeys := slices.Contains(l.allowed, methodPublicKey)
	if takesKeys && l.isConfigured("PKCS11Provider") {
		lack("PKCS11Provider")
	}
	if takesKeys && l.failedWith(errPassphrase) && hasKeychain(runtime.GOOS, l.isConfigured("UseKeychain")) {
		lack("UseKeychain")
	}
	if l.isConfigured("HostbasedAuthentication") && slices.Contains(l.allowed, "hostbased") {
		lack("HostbasedAuthentication")
	}
	// Debian and Red Hat turn GSSAPI on for everyone, so beside a refused credential that alone says little.
	takesGSSAPI := slices.ContainsFunc(l.allowed, func(method string) bool { return strings.HasPrefix(method, "gssapi-") })
	wantsGSSAPI := l.isConfigured("GSSAPIAuthentication") || l.isConfigured("GSSAPIKeyExchange")
	if wantsGSSAPI && takesGSSAPI && (mayHaveKerberos() || !l.some(func(a *attempt) bool { return a.refused })) {
		lack("GSSAPIAuthentication")
	}
}

func (l *Login) isConfigured(keyword string) bool {
	return slices.Contains(l.Settings.Unsupported, keyword)
}

// hasKeychain reports whether ssh would look for a passphrase in the keychain. Only Apple's ssh does.
func hasKeychain(goos string, useKeychain bool) bool { return goos == "darwin" && useKeychain }

// mayHaveKerberos is false on a machine that shows no sign of a realm or a ticket.
func mayHaveKerberos() bool {
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" { // their tickets are held by the system
		return true
	}
	return os.Getenv("KRB5CCNAME") != "" || os.Getenv("KRB5_CONFIG") != "" ||
		exists("/etc/krb5.conf") || exists("/tmp/krb5cc_"+strconv.Itoa(os.Getuid()))
}

// noSignatureError explains why x/crypto did not send a key: the server's first list of signature algorithms
// has none of the key's. From 9.6, sshd sends a second list once it knows the user, which only ssh reads.
func noSignatureError(serverVersion string, isRSA bool) error {
	const text = "the server takes none of its signature algorithms"
	var major, minor int
	_, version, _ := strings.Cut(serverVersion, "OpenSSH_")
	_, _ = fmt.Sscanf(strings.TrimPrefix(version, "for_Windows_"), "%d.%d", &major, &minor) // another server counts as 0.0
	if isRSA && (major > 9 || major == 9 && minor >= 6) {
		return fault.WithMessage(text+", unless a Match block allows them for this user", fault.ErrNeedsSystemSSH)
	}
	return fault.WithMessage(text + " (for an old server, set PubkeyAcceptedAlgorithms +ssh-rsa)")
}
