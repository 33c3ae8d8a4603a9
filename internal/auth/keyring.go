package auth

import (
	"crypto/sha256"
	"maps"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
)

// Keyring holds the keys that have been unlocked. Logins that share one unlock each key once, also when they
// want it at the same time. The zero Keyring is ready for concurrent use.
type Keyring struct {
	mu          sync.Mutex                       // guards both maps
	unlocked    map[[sha256.Size]byte]ssh.Signer // by the hash of the encrypted text, so that a replaced file is read anew
	passphrases map[string]string                // the latest typed for each key file that the system's ssh opens

	attempts  await.Flights[unlockAttempt, ssh.Signer]
	questions await.Flights[passphraseQuestion, string]
}

// An unlockAttempt names a way to open a key. Logins wait for each other only if theirs are equal.
type unlockAttempt struct {
	key        [sha256.Size]byte
	passphrase string // empty if a person is asked
	canAsk     bool
}

// A passphraseQuestion is unlockAttempt for a key file that the system's ssh opens.
type passphraseQuestion struct {
	file, wrong string
	canAsk      bool
}

func (k *Keyring) signer(pem []byte) ssh.Signer {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.unlocked[sha256.Sum256(pem)]
}

func (k *Keyring) keep(pem []byte, s ssh.Signer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.unlocked == nil {
		k.unlocked = map[[sha256.Size]byte]ssh.Signer{}
	}
	k.unlocked[sha256.Sum256(pem)] = s
}

// unlock opens a key with a passphrase, or by asking for one if that is empty. It shares the outcome with
// the logins that want the same key meanwhile, so that a person who declines is not asked by each in turn.
func (l *Login) unlock(source, file string, pem []byte, passphrase string) (ssh.Signer, error) {
	keys := l.Memory.keyring()
	attempt := unlockAttempt{sha256.Sum256(pem), passphrase, l.canAsk() && l.peer.Silence == ""}
	return keys.attempts.Do(l.ctx, attempt, l.peer.WaitsForPassphrase, func() (ssh.Signer, error) {
		// It may have been unlocked since it was loaded: for its certificate, another hop or another login.
		if signer := keys.signer(pem); signer != nil {
			return signer, nil
		}
		if passphrase != "" {
			return l.decrypt(pem, passphrase)
		}
		return l.askPassphrase(source, file, pem)
	})
}

// passphraseForSSH is unlock for a key file that the system's ssh opens. Only ssh can tell whether a passphrase
// is right, so the latest is kept, and a login that has found it wrong passes it back to get another.
func (l *Login) passphraseForSSH(q Question, wrong string) (string, error) {
	keys := l.Memory.keyring()
	question := passphraseQuestion{q.File, wrong, l.canAsk() && l.peer.Silence == ""}
	return keys.questions.Do(l.ctx, question, l.peer.WaitsForPassphrase, func() (string, error) {
		keys.mu.Lock()
		latest := keys.passphrases[q.File]
		keys.mu.Unlock()
		if latest != "" && latest != wrong {
			return latest, nil
		}
		answer, err := l.ask(q)
		if err != nil {
			return "", err
		}
		keys.mu.Lock()
		defer keys.mu.Unlock()
		if keys.passphrases == nil {
			keys.passphrases = map[string]string{}
		}
		keys.passphrases[q.File] = answer
		return answer, nil
	})
}

// forgetPassphrases drops those that a refused login ended with, unless they have been replaced since.
func (k *Keyring) forgetPassphrases(tried map[string]string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.passphrases, func(file, latest string) bool { return tried[file] == latest })
}
