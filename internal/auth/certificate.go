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
			var found bool
			if holder, found = l.holderOf(cert, strings.TrimSuffix(path, "-cert.pub")); !found {
				return errors.New("no key file or agent holds its key")
			}
			if holder.unusable == nil {
				return nil
			}
			return holder.unusable()
		},
	}
}

func (l *Login) holderOf(cert *ssh.Certificate, sibling string) (key, bool) {
	var keys []key
	for _, source := range slices.Concat(l.Explicit, l.FromURI) {
		if source.Kind != Agent && source.Kind != Password {
			keys = append(keys, l.sourceKeys(source)...)
		}
	}
	for _, id := range l.Settings.IdentityFiles {
		keys = append(keys, l.fileKeys(id.Path, "", assumed)...)
	}
	namesakes := l.fileKeys(sibling, "", assumed)
	keys = append(keys, namesakes...)
	if i := indexOf(keys, cert.Key); i >= 0 {
		return keys[i], true
	}
	signer := l.agentSigner(cert.Key)
	if signer == nil {
		signer = l.agentSigner(cert)
	}
	if signer == nil && len(namesakes) > 0 && namesakes[0].public == nil {
		return namesakes[0], true // only its passphrase can tell, so go by the name as ssh does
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
