package sshtest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

var errWrongCredential = errors.New("wrong key or password")

type keyPair struct {
	ssh.Signer
	pem []byte
}

// newKeyPair has no error, since none of its steps fails for an Ed25519 key.
func newKeyPair() keyPair {
	_, private, generateErr := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(private)
	block, marshalErr := ssh.MarshalPrivateKey(private, "sshtest")
	if err := errors.Join(generateErr, signerErr, marshalErr); err != nil {
		panic(err)
	}
	return keyPair{signer, pem.EncodeToMemory(block)}
}

func authorizedKeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func (s *Server) loginConfig(hostKey ssh.Signer) *ssh.ServerConfig {
	config := &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-sshtest",
		PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return nil, verdict(bytes.Equal(key.Marshal(), s.clientKey.PublicKey().Marshal()))
		},
		// This runs before the client is answered, so a test never sees a count that lags.
		AuthLogCallback: func(_ ssh.ConnMetadata, _ string, err error) {
			if err == nil {
				s.handshakes.Add(1)
			}
		},
	}
	if s.cfg.Password != "" {
		config.PasswordCallback = func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return nil, verdict(string(password) == s.cfg.Password)
		}
	}
	config.AddHostKey(hostKey)
	return config
}

func verdict(accepted bool) error {
	if accepted {
		return nil
	}
	return errWrongCredential
}
