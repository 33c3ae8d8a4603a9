package login

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/setting"
)

// explainAlgorithms says which setting would allow one of the server's algorithms, and whether ssh may have one.
// unsupported is Settings.Unsupported.
func explainAlgorithms(e *ssh.AlgorithmNegotiationError, unsupported []string) error {
	option, safe, weak := algorithmsFor(e.What)
	offered := withoutExtensions(e.RequestedAlgorithms)
	text := fmt.Sprintf("no %s algorithm in common: the server offers %s and we offer %s",
		strings.NewReplacer("client to server ", "", "server to client ", "").Replace(e.What),
		fault.Clip(strings.Join(offered, ","), 1000), fault.Clip(strings.Join(withoutExtensions(e.SupportedAlgorithms), ","), 1000))
	err := fault.WithMessage(text, e)

	isSafe := func(name string) bool { return slices.Contains(safe, name) }
	isImplemented := func(name string) bool { return isSafe(name) || slices.Contains(weak, name) }
	hint := fault.Advise("sshdial implements none of the server's", fault.Try("allow one of ours there"))
	if i := slices.IndexFunc(offered, isImplemented); i >= 0 {
		hint = fault.Advise("",
			fault.Try("to allow one, set %s=+%s in %s", option, offered[i], setting.AnyOf{setting.Options, setting.Keyword("ssh_config")}),
			fault.Try("allow one of ours on the server"))
	}
	// If the server has a safe algorithm of ours, the user's own list ruled it out, and that list binds ssh too.
	lacksSome := slices.ContainsFunc(offered, func(name string) bool { return !isImplemented(name) })
	// hmac-sha1 is the one algorithm that ssh has on by default, and we have only when asked.
	isDefault := func(name string) bool { return isSafe(name) && name != ssh.HMACSHA1 }
	lacksSome = lacksSome || slices.Contains(offered, ssh.HMACSHA1) && !slices.ContainsFunc(offered, isDefault)
	if lacksSome && (!slices.ContainsFunc(offered, isDefault) || slices.Contains(unsupported, option)) {
		err, hint = fault.NeedsSystemSSH(err), hint.Or(fault.TrySystemSSH())
	}
	return fault.WithHint(&fault.Error{Stage: fault.Handshake, Err: err}, hint)
}

// algorithmsFor returns the ssh_config keyword for what x/crypto calls what, and the algorithms that x/crypto has.
func algorithmsFor(what string) (option string, safe, weak []string) {
	supported, insecure := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	switch {
	case strings.Contains(what, "key exchange"):
		return "KexAlgorithms", supported.KeyExchanges, insecure.KeyExchanges
	case strings.Contains(what, "host key"):
		return "HostKeyAlgorithms", supported.HostKeys, insecure.HostKeys
	case strings.Contains(what, "cipher"):
		return "Ciphers", supported.Ciphers, insecure.Ciphers
	case strings.Contains(what, "MAC"):
		return "MACs", supported.MACs, insecure.MACs
	}
	return "Compression", nil, nil
}

// withoutExtensions drops the names that only announce a feature.
func withoutExtensions(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return strings.HasPrefix(name, "ext-info-") || strings.HasPrefix(name, "kex-strict-")
	})
}

// isProtocolOddity knows x/crypto's words for a message that it did not expect, which ssh often passes over.
// x/crypto has no types for these. A bad signature or MAC is never among them.
func isProtocolOddity(err error) bool {
	return slices.ContainsFunc([]string{
		"ssh: unexpected message type", "ssh: parse error in message type", "ssh: first packet should be msgKexInit",
		"ssh: overflow reading version string",
	}, func(words string) bool { return strings.Contains(err.Error(), words) })
}
