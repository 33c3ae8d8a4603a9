package hostkey

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
)

// The format of a key revocation list is that of OpenSSH's PROTOCOL.krl.
const (
	krlMagic   = "SSHKRL\n\x00"
	krlVersion = 1

	sectionCertificates = 1
	sectionKeys         = 2
	sectionSHA1         = 3
	sectionSignature    = 4
	sectionSHA256       = 5
	sectionExtension    = 255

	certSerials   = 0x20
	certRange     = 0x21
	certBitmap    = 0x22
	certKeyIDs    = 0x23
	certExtension = 0x39

	maxKRL = 128 << 20 // as in ssh
)

var errBadKRL = errors.New("the revocation list is damaged, or of a newer format")

// A krlSearch walks a list once. After the first fault its reads give zeros and use up their input.
type krlSearch struct {
	offer   offer
	revoked ssh.PublicKey
	damaged bool
}

// findInKRL returns what the list revokes of the offer: its key, its certificate or its authority; or nil.
func findInKRL(r io.Reader, o offer) (ssh.PublicKey, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxKRL+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxKRL {
		return nil, fmt.Errorf("the revocation list is over %d MiB", maxKRL>>20)
	}
	s := &krlSearch{offer: o}
	s.take(&data, len(krlMagic))
	s.require(s.number(&data, 4) == krlVersion)
	s.take(&data, 3*8) // the list's own version, its date and its flags
	s.field(&data)     // reserved
	s.field(&data)     // comment
	for len(data) > 0 {
		kind := s.number(&data, 1)
		s.section(kind, s.field(&data))
		if kind == sectionSignature {
			s.field(&data) // the signature follows its key; ssh does not check it either
		}
	}
	if s.damaged {
		return nil, errBadKRL
	}
	return s.revoked, nil
}

func (s *krlSearch) section(kind uint64, body []byte) {
	switch kind {
	case sectionCertificates:
		s.certificates(body)
	case sectionKeys:
		s.keys(body, func(blob []byte) []byte { return blob })
	case sectionSHA1:
		s.keys(body, func(blob []byte) []byte { sum := sha1.Sum(blob); return sum[:] })
	case sectionSHA256:
		s.keys(body, func(blob []byte) []byte { sum := sha256.Sum256(blob); return sum[:] })
	case sectionExtension:
		s.extension(body)
	default:
		s.require(kind == sectionSignature)
	}
}

func (s *krlSearch) keys(body []byte, nameOf func(blob []byte) []byte) {
	keys := []ssh.PublicKey{s.offer.key}
	if s.offer.cert != nil {
		keys = append(keys, s.offer.cert.SignatureKey)
	}
	for _, key := range keys {
		name := nameOf(key.Marshal())
		for rest := body; len(rest) > 0; {
			if bytes.Equal(s.field(&rest), name) {
				s.revoked = key
			}
		}
	}
}

func (s *krlSearch) certificates(body []byte) {
	authority := s.field(&body) // empty for any
	s.field(&body)              // reserved
	cert := s.offer.cert
	applies := cert != nil && (len(authority) == 0 || bytes.Equal(authority, cert.SignatureKey.Marshal()))
	if !applies {
		cert = &ssh.Certificate{} // the section is still read, to find damage
	}
	for len(body) > 0 {
		kind := s.number(&body, 1)
		if s.listsCertificate(kind, s.field(&body), cert) && applies {
			s.revoked = cert
		}
	}
}

func (s *krlSearch) listsCertificate(kind uint64, body []byte, cert *ssh.Certificate) (lists bool) {
	switch kind {
	case certKeyIDs:
		for len(body) > 0 {
			lists = string(s.field(&body)) == cert.KeyId || lists
		}
		return lists
	case certSerials:
		for len(body) > 0 {
			lists = s.number(&body, 8) == cert.Serial || lists
		}
	case certRange:
		low, high := s.number(&body, 8), s.number(&body, 8)
		lists = low <= cert.Serial && cert.Serial <= high
	case certBitmap:
		first, bits := s.number(&body, 8), s.field(&body)
		index, size := cert.Serial-first, uint64(len(bits))
		lists = first <= cert.Serial && index/8 < size && bits[size-1-index/8]>>(index%8)&1 == 1
	default:
		s.require(kind == certExtension)
		s.extension(body)
		return false
	}
	s.require(len(body) == 0)
	return lists && cert.Serial != 0 // 0 is the serial of a certificate that was given none
}

// extension refuses a critical one: none is defined.
func (s *krlSearch) extension(body []byte) {
	s.field(&body)
	s.require(s.number(&body, 1) == 0)
}

func (s *krlSearch) require(ok bool) { s.damaged = s.damaged || !ok }

func (s *krlSearch) take(data *[]byte, n int) []byte {
	s.require(n <= len(*data))
	if s.damaged {
		*data = nil
		return nil
	}
	taken := (*data)[:n]
	*data = (*data)[n:]
	return taken
}

func (s *krlSearch) number(data *[]byte, size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], s.take(data, size))
	return binary.BigEndian.Uint64(padded[:])
}

func (s *krlSearch) field(data *[]byte) []byte {
	return s.take(data, int(min(s.number(data, 4), maxKRL+1)))
}
