package auth

import (
	"errors"
	"slices"
	"strings"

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
	keys = append(keys, l.fileKeys(sibling, "", assumed)...)
	if i := indexOf(keys, cert.Key); i >= 0 {
		return keys[i], true
	}
	signer := l.agentSigner(cert.Key)
	if signer == nil {
		signer = l.agentSigner(cert)
	}
	return key{signer: func() (ssh.Signer, error) { return signer, nil }}, signer != nil
}
