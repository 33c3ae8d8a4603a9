package auth

import (
	"cmp"
	"sync"
)

// Memory keeps what a person has typed, so that a Dialer does not ask again at each login.
// The zero Memory is ready for concurrent use.
type Memory struct {
	Shared *Keyring // if not nil, it takes the place of own
	own    Keyring

	mu      sync.Mutex          // guards answers
	answers map[Question]string // never shared, since one may be a code that works once
}

func (m *Memory) keyring() *Keyring { return cmp.Or(m.Shared, &m.own) }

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
