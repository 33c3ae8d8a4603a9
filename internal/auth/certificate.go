package auth

import (
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

func (k key) certified(cert *ssh.Certificate) key {
	k.source, k.public = "certificate of "+k.source, cert
	return k
}

// ifCertifiedBy returns k under cert, unless that is nil, a host's, or known to be for another key.
func (k key) ifCertifiedBy(cert *ssh.Certificate) []key {
	if cert == nil || cert.CertType != ssh.UserCert || k.public != nil && !sameKey(cert.Key, k.public) {
		return nil
	}
	return []key{k.certified(cert)}
}

// certificatesFirst orders an agent's keys as OpenSSH 10 does, so that plain keys do not use up MaxAuthTries.
func certificatesFirst(keys []key) []key {
	var certified, plain []key
	for _, k := range keys {
		if _, ok := k.public.(*ssh.Certificate); ok {
			certified = append(certified, k)
		} else {
			plain = append(plain, k)
		}
	}
	return append(certified, plain...)
}

// withCertificate puts the certificate of one of the keys in front. Source.Check has parsed it once already.
func withCertificate(keys []key, text []byte) []key {
	cert, err := parseCertificate(text)
	if err != nil || len(keys) == 0 {
		return keys
	}
	if i := indexOf(keys, cert.Key); i >= 0 {
		return slices.Insert(keys, 0, keys[i].certified(cert))
	}
	first := keys[0].certified(cert)
	if keys[0].public != nil {
		first.unusable = func() error { return errors.New("it certifies another key") }
	}
	return slices.Insert(keys, 0, first)
}

// configuredCertificates returns each CertificateFile.
func (l *Login) configuredCertificates() (keys []key) {
	for _, path := range l.Settings.CertificateFiles {
		if cert, err := readCertificate(path); err == nil {
			keys = append(keys, l.looseCertificate(path, cert))
		} else {
			l.skip("certificate "+path, err)
		}
	}
	return keys
}

// looseCertificate is a certificate that was named on its own. Its key may be any that the login has.
func (l *Login) looseCertificate(path string, cert *ssh.Certificate) key {
	var holder key
	return key{
		source: "certificate " + path, public: cert,
		signer: func() (ssh.Signer, error) { return holder.signer() },
		unusable: func() error {
			if cert.CertType != ssh.UserCert {
				return errors.New("it is a host's certificate, not a user's")
			}
			var found bool
			if holder, found = l.holderOf(cert, strings.TrimSuffix(strings.TrimSuffix(path, ".pub"), "-cert")); !found {
				return errors.New("no key file or agent holds its key")
			}
			if holder.unusable == nil {
				return nil
			}
			return holder.unusable()
		},
	}
}

// holderOf finds the key that can sign for cert: among the named keys, in the file sibling, or in an agent.
func (l *Login) holderOf(cert *ssh.Certificate, sibling string) (key, bool) {
	var keys []key
	for _, source := range l.Sources() {
		if source.Kind != Agent && source.Kind != Password {
			keys = append(keys, l.sourceKeys(source)...)
		}
	}
	for _, id := range l.Settings.IdentityFiles {
		keys = append(keys, l.fileKeys(id.Path, "", byDefault)...)
	}
	siblings := l.fileKeys(sibling, "", byDefault)
	keys = append(keys, siblings...)
	if i := indexOf(keys, cert.Key); i >= 0 {
		return keys[i], true
	}
	signer := l.agentSigner(cert.Key)
	if signer == nil {
		signer = l.agentSigner(cert)
	}
	if signer == nil && len(siblings) > 0 && siblings[0].public == nil {
		return siblings[0], true // only its passphrase can tell, so go by the name as ssh does
	}
	return key{signer: func() (ssh.Signer, error) { return signer, nil }}, signer != nil
}

func hasExpired(cert *ssh.Certificate) bool { return cert.ValidBefore <= uint64(time.Now().Unix()) }

// CertificateForbidsForwarding reports whether the server accepted a certificate that lacks permit-port-forwarding.
func (l *Login) CertificateForbidsForwarding() bool {
	return l.some(func(a *attempt) bool {
		if !a.accepted || a.cert == nil {
			return false
		}
		_, permits := a.cert.Extensions["permit-port-forwarding"]
		return !permits
	})
}
