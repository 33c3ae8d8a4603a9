package auth

import (
	"crypto/sha256"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Memory keeps what a person has typed, so that a Dialer does not ask again at each login.
// The zero Memory is ready for concurrent use.
type Memory struct {
	mu       sync.Mutex                       // guards both maps
	unlocked map[[sha256.Size]byte]ssh.Signer // by the hash of the encrypted text, so that a replaced file is read anew
	answers  map[Question]string
}

func (m *Memory) signer(pem []byte) ssh.Signer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unlocked[sha256.Sum256(pem)]
}

func (m *Memory) keepSigner(pem []byte, s ssh.Signer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unlocked == nil {
		m.unlocked = map[[sha256.Size]byte]ssh.Signer{}
	}
	m.unlocked[sha256.Sum256(pem)] = s
}

func (m *Memory) answer(q Question) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, ok := m.answers[q]
	return answer, ok
}

func (m *Memory) keepAnswer(q Question, answer string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil {
		m.answers = map[Question]string{}
	}
	m.answers[q] = answer
}

func (m *Memory) forgetAnswer(q Question) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.answers, q)
}
