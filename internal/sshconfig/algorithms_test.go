package sshconfig

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/fault"
)

// It fails when a new x/crypto gains an algorithm, which should then be added.
func TestTheListsHoldWhatXCryptoImplements(t *testing.T) {
	good, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	shared := func(lists ...[]string) []string {
		return slices.DeleteFunc(slices.Concat(lists...), func(name string) bool {
			return strings.Contains(name, "arcfour") || strings.Contains(name, "mldsa") // OpenSSH 10 has no such names
		})
	}
	assert.ElementsMatch(t, append(shared(good.KeyExchanges, weak.KeyExchanges), "curve25519-sha256@libssh.org"), kexAlgorithms().all())
	assert.ElementsMatch(t, shared(good.Ciphers, weak.Ciphers), cipherAlgorithms(true).all())
	assert.ElementsMatch(t, shared(good.MACs, weak.MACs), macAlgorithms().all())
	assert.ElementsMatch(t, shared(good.HostKeys, weak.HostKeys), hostKeyAlgorithms().all())
	assert.ElementsMatch(t, shared(good.PublicKeyAuths, weak.PublicKeyAuths), signatureAlgorithms().all())
}

func TestSHA1AndCBCAreOffUntilAskedFor(t *testing.T) {
	f := newFixture(t)
	s := f.settings(kvm())
	for _, name := range slices.Concat(s.KexAlgorithms, s.Ciphers, s.MACs, s.HostKeyAlgorithms, s.PubkeyAcceptedAlgorithms, s.CASignatureAlgorithms) {
		assert.NotRegexp(t, "sha1|cbc|^ssh-rsa", name)
	}
	s = f.settings(kvm("MACs +hmac-sha1", "Ciphers aes*-cbc"))
	assert.Equal(t, "hmac-sha1", s.MACs[len(s.MACs)-1])
	assert.Equal(t, []string{"aes128-cbc"}, s.Ciphers)
}

func TestTheFastestCipherComesFirst(t *testing.T) {
	assert.Equal(t, ssh.CipherAES128GCM, cipherAlgorithms(true).defaults[0])
	assert.Equal(t, ssh.CipherChaCha20Poly1305, cipherAlgorithms(false).defaults[0])
}

func TestUnknownAlgorithmsAreDroppedUnlessNothingIsLeft(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, []string{"curve25519-sha256"}, f.settings(kvm("KexAlgorithms gss-curve25519-sha256-,curve25519-sha256")).KexAlgorithms)

	failure := f.failure(kvm("KexAlgorithms sntrup761x25519-sha512"))
	assert.ErrorContains(t, failure, "option 1: KexAlgorithms: the list leaves no algorithm")
	assert.Contains(t, failure.Hint, "mlkem768x25519-sha256")
	assert.ErrorIs(t, failure, fault.ErrNeedsSystemSSH)
	assert.ErrorContains(t, f.failure(kvm("Ciphers -*")), "no algorithm")

	s := f.settings(Query{Host: "kvm", ForSSH: true, Options: []string{"KexAlgorithms sntrup761x25519-sha512"}})
	assert.Contains(t, s.Dump(), "kexalgorithms sntrup761x25519-sha512\n")
}

func TestWithNoMACOnlyCiphersThatNeedNoneAreOffered(t *testing.T) {
	f := newFixture(t)
	s := f.settings(kvm("MACs umac-64@openssh.com", "Ciphers aes128-ctr,aes256-gcm@openssh.com"))
	assert.Equal(t, []string{ssh.CipherAES256GCM}, s.Ciphers)
	assert.ErrorContains(t, f.failure(kvm("MACs umac-64@openssh.com", "Ciphers aes128-ctr")), "MACs: the list leaves no algorithm")
}

func TestAnEmptyListThatALoginMayNotNeedAllowsNothing(t *testing.T) {
	s := newFixture(t).settings(kvm("PubkeyAcceptedAlgorithms ssh-xmss@openssh.com", "CASignatureAlgorithms -*"))
	assert.Equal(t, []string{}, s.PubkeyAcceptedAlgorithms)
	assert.Equal(t, []string{}, s.CASignatureAlgorithms)
}

func TestOnlyAStatedOrderFixesTheHostKeyAlgorithms(t *testing.T) {
	f := newFixture(t)
	assert.False(t, f.settings(kvm()).HostKeyAlgorithmsFixed)
	for prefix, want := range map[string]bool{"": true, "^": true, "+": false, "-": false} {
		assert.Equal(t, want, f.settings(kvm("HostKeyAlgorithms "+prefix+"ssh-ed25519")).HostKeyAlgorithmsFixed, prefix)
	}
}
