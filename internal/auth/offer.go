package auth

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/fault"
)

// addKeys adds a step that loads its keys only if the login comes that far.
func (l *Login) addKeys(load func() []key) {
	var keys []key
	loaded := false
	l.steps = append(l.steps, step{methodPublicKey, func() ssh.AuthMethod {
		if !loaded {
			keys, loaded = load(), true
		}
		for len(keys) > 0 {
			k := keys[0]
			keys = keys[1:]
			if method := l.offer(k); method != nil {
				return method
			}
		}
		return nil
	}})
}

// takeEncrypted returns the keys that need a question before they can even be offered, so they come last.
func (l *Login) takeEncrypted() []key {
	keys := l.encrypted
	l.encrypted = nil
	for i := range keys {
		keys[i].unlockFirst = true
	}
	return keys
}

// offer returns nil for a key that is not to be put to the server now.
func (l *Login) offer(k key) ssh.AuthMethod {
	if k.public != nil && l.offered[string(k.public.Marshal())] {
		return nil
	}
	if k.unusable != nil {
		if err := k.unusable(); err != nil {
			l.skip(k.describe(), err)
			return nil
		}
	}
	if k.public == nil {
		if !k.unlockFirst {
			l.encrypted = append(l.encrypted, k)
			return nil
		}
		signer, err := k.signer()
		if err != nil {
			l.skip(k.describe(), err)
			return nil
		}
		k.public = signer.PublicKey()
		return l.offer(k)
	}
	algorithms, err := l.algorithmsFor(k)
	if err != nil {
		l.skip(k.describe(), err)
		return nil
	}
	a := l.begin(k.describe(), methodPublicKey)
	a.public = string(k.public.Marshal())
	a.isRSA = plainKey(k.public).Type() == ssh.KeyAlgoRSA
	a.cert, _ = k.public.(*ssh.Certificate)
	return ssh.PublicKeys(lazySigner{k, algorithms, a})
}

func plainKey(public ssh.PublicKey) ssh.PublicKey {
	if cert, ok := public.(*ssh.Certificate); ok {
		return cert.Key
	}
	return public
}

func (k key) describe() string {
	if k.public == nil {
		return fault.Escape(k.source)
	}
	plain, expired := plainKey(k.public), ""
	if cert, ok := k.public.(*ssh.Certificate); ok && hasExpired(cert) {
		expired = ", expired " + time.Unix(int64(cert.ValidBefore), 0).UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("%s (%s %s%s)", fault.Escape(k.source), plain.Type(), ssh.FingerprintSHA256(plain), expired)
}

// algorithmsFor returns the signature algorithms that the settings and the key allow, best first.
func (l *Login) algorithmsFor(k key) ([]string, error) {
	plain := plainKey(k.public)
	algorithms := []string{plain.Type()}
	if crypto, ok := plain.(ssh.CryptoPublicKey); ok {
		if public, ok := crypto.CryptoPublicKey().(*rsa.PublicKey); ok {
			if bits := public.N.BitLen(); bits < l.Settings.RequiredRSASize {
				return nil, fmt.Errorf("its %d bits are fewer than RequiredRSASize", bits)
			}
			algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
		}
	}
	_, certified := k.public.(*ssh.Certificate)
	rank := func(algorithm string) int {
		if certified {
			algorithm = strings.TrimSuffix(algorithm, "@openssh.com") + "-cert-v01@openssh.com"
		}
		return slices.Index(l.Settings.PubkeyAcceptedAlgorithms, algorithm)
	}
	algorithms = slices.DeleteFunc(algorithms, func(algorithm string) bool {
		return rank(algorithm) < 0 || k.only != nil && !slices.Contains(k.only, algorithm)
	})
	slices.SortFunc(algorithms, func(a, b string) int { return rank(a) - rank(b) })
	if len(algorithms) == 0 {
		return nil, errors.New("PubkeyAcceptedAlgorithms allows none of its signature algorithms")
	}
	return algorithms, nil
}

// algorithmsOf returns the only algorithms that a program's signer can use, or nil if it can use all.
func algorithmsOf(signer ssh.Signer) []string {
	switch s := signer.(type) {
	case ssh.MultiAlgorithmSigner:
		return s.Algorithms()
	case ssh.AlgorithmSigner:
		return nil
	}
	return []string{plainKey(signer.PublicKey()).Type()}
}

// lazySigner reaches for the private key only once the server has said that it wants this one.
type lazySigner struct {
	key        key
	algorithms []string
	attempt    *attempt
}

func (s lazySigner) PublicKey() ssh.PublicKey { return s.key.public }
func (s lazySigner) Algorithms() []string     { return s.algorithms }

func (s lazySigner) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, s.algorithms[0])
}

func (s lazySigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	signer, err := s.key.signer()
	if choosing, ok := signer.(ssh.AlgorithmSigner); ok {
		signature, err = choosing.SignWithAlgorithm(rand, data, algorithm)
	} else if err == nil {
		signature, err = signer.Sign(rand, data)
	}
	if err == nil && signature == nil {
		err = errors.New("the signer returned no signature")
	}
	if err != nil {
		s.attempt.err = fmt.Errorf("the server wants it, but signing failed: %w", err)
	}
	return signature, err
}
