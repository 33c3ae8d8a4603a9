package hostkey

import (
	"bytes"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	certSuffix   = "-cert-v01@openssh.com"
	mldsaKeyType = "ssh-mldsa44-ed25519@openssh.com"
	minRSASize   = 1024
)

var (
	errNotAKey  = errors.New("not a public key")
	errShortRSA = errors.New("an RSA key of fewer than 1024 bits")
)

// An offer is what the server showed. The zero offer stands for a key that is not yet known.
type offer struct {
	key  ssh.PublicKey    // never a certificate
	cert *ssh.Certificate // nil for a plain key
}

func newOffer(key ssh.PublicKey) offer {
	if cert, ok := key.(*ssh.Certificate); ok {
		return offer{key: cert.Key, cert: cert}
	}
	return offer{key: key}
}

func (o offer) is(key ssh.PublicKey) bool { return o.key != nil && equal(o.key, key) }

func (o offer) signedBy(authority ssh.PublicKey) bool {
	return o.cert != nil && equal(o.cert.SignatureKey, authority)
}

// isRevokedBy reports whether revoking key revokes the offer: it is the offered key, or its authority.
func (o offer) isRevokedBy(key ssh.PublicKey) bool {
	plain := newOffer(key).key
	return o.is(plain) || o.signedBy(plain)
}

func equal(a, b ssh.PublicKey) bool {
	return a.Type() == b.Type() && bytes.Equal(a.Marshal(), b.Marshal())
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

// parseKey reads "type base64 [comment]".
func parseKey(text []byte) (ssh.PublicKey, error) {
	name, rest := cutField(text)
	encoded, _ := cutField(rest)
	blob, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, errNotAKey
	}
	if string(name) == mldsaKeyType && bytes.HasPrefix(blob, ssh.Marshal(struct{ Type string }{mldsaKeyType})) {
		return mldsaKey{string(blob)}, nil
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil || keyTypeOf(string(name)) != keyTypeOf(key.Type()) {
		return nil, errNotAKey
	}
	if bits, isRSA := rsaSize(key); isRSA && bits < minRSASize {
		return nil, errShortRSA
	}
	return key, nil
}

// An mldsaKey is of a type that OpenSSH has and x/crypto lacks. No server can show it to us, but a host
// that is known by one is not new, and ssh-keyscan's output may hold one.
type mldsaKey struct{ blob string }

func (mldsaKey) Type() string                        { return mldsaKeyType }
func (m mldsaKey) Marshal() []byte                   { return []byte(m.blob) }
func (mldsaKey) Verify([]byte, *ssh.Signature) error { return errors.ErrUnsupported }

// keyTypeOf returns the type of the plain key behind a signature or certificate algorithm.
func keyTypeOf(algorithm string) string {
	name, isCert := strings.CutSuffix(algorithm, certSuffix)
	switch {
	case name == ssh.KeyAlgoRSASHA256 || name == ssh.KeyAlgoRSASHA512:
		return ssh.KeyAlgoRSA
	case isCert && strings.HasPrefix(name, "sk-"):
		return name + "@openssh.com"
	}
	return name
}

func rsaSize(key ssh.PublicKey) (bits int, isRSA bool) {
	if wrapped, ok := key.(ssh.CryptoPublicKey); ok {
		if public, ok := wrapped.CryptoPublicKey().(*rsa.PublicKey); ok {
			return public.N.BitLen(), true
		}
	}
	return 0, false
}

func (k *check) checkSize() error {
	required := max(k.RequiredRSASize, minRSASize)
	if bits, isRSA := rsaSize(k.offer.key); isRSA && bits < required {
		return k.shortKeyError(bits, required)
	}
	return nil
}
