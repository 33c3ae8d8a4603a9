package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/fault"
)

// An attempt is one credential and what became of it.
type attempt struct {
	what     string
	method   string
	public   string     // a key's wire form
	written  int64      // the connection's count when it began
	typed    []Question // answers that came from a person
	err      error      // why it was not put to the server
	refused  bool
	accepted bool
}

var (
	errNoSignature = errors.New("the server takes none of its signature algorithms (for an old server, set PubkeyAcceptedAlgorithms +ssh-rsa)")
	errPassphrase  = errors.New("needs a passphrase")
)

func (l *Login) begin(what, method string) *attempt {
	l.Log.Debug("trying", "credential", what)
	l.current = &attempt{what: what, method: method, written: l.peer.Written()}
	l.attempts = append(l.attempts, l.current)
	return l.current
}

// skip records a credential that cannot be tried.
func (l *Login) skip(what string, err error) {
	if !slices.ContainsFunc(l.attempts, func(a *attempt) bool { return a.what == what }) {
		l.Log.Debug("skipped", "credential", what, "reason", fault.Escape(err.Error()))
		l.attempts = append(l.attempts, &attempt{what: what, err: err})
	}
}

// settle records the outcome of the current attempt.
func (l *Login) settle(accepted bool) {
	a := l.current
	if a == nil {
		return
	}
	l.current = nil
	switch {
	case accepted:
		a.accepted = true
	case a.err != nil:
	case a.method == methodPublicKey && l.peer.Written() == a.written:
		a.err = errNoSignature
	default:
		a.refused = true
	}
	if a.err == nil && a.public != "" {
		l.offered[a.public] = true
	}
	for _, q := range a.typed {
		if !accepted || !asksForPassword(q) {
			l.Memory.forgetAnswer(q)
		}
	}
	l.Log.Debug("tried", "credential", a.what, "result", fault.Escape(a.fate()))
}

func (a *attempt) fate() string {
	switch {
	case a.accepted:
		return "accepted"
	case a.err != nil:
		return a.err.Error()
	case a.refused:
		return "refused"
	}
	return "no answer"
}

func (l *Login) count(matches func(*attempt) bool) (n int) {
	for _, a := range l.attempts {
		if matches(a) {
			n++
		}
	}
	return n
}

// ExplainsHangUp reports whether a server that closed without a word probably did so because of this
// Login: Dropbear does after too many tries, and Go servers do when a question is left unanswered.
func (l *Login) ExplainsHangUp() bool {
	return l.abandoned || l.count(func(a *attempt) bool { return a.refused }) >= 5
}

// Refusal explains a failed login. farewell is what the server said as it hung up, if it did.
func (l *Login) Refusal(farewell string) *fault.Error {
	l.settle(false)
	causes := []error{fault.ErrAuth}
	var fates []string
	for _, a := range l.attempts {
		fates = append(fates, a.what+": "+a.fate())
		if a.err != nil {
			causes = append(causes, a.err)
		}
	}
	text := fmt.Sprintf("login refused for user %q (the server allows %s)", l.Settings.User, l.allowedText())
	if len(fates) > 0 {
		text += ": [" + strings.Join(fates, "], [") + "]"
	} else {
		text += ": there was nothing to offer"
	}
	if farewell != "" {
		text += ", and then the server " + farewell
	}
	return &fault.Error{Stage: fault.Auth, Err: fault.Worded(text, causes...), Hint: l.hint(farewell != "")}
}

func (l *Login) allowedText() string {
	if len(l.allowed) == 0 {
		return "no method"
	}
	return fault.Escape(fault.Clip(strings.Join(l.allowed, ", "), 200))
}

func (l *Login) hint(hungUp bool) string {
	refusedKeys := l.count(func(a *attempt) bool { return a.refused && a.method == methodPublicKey })
	refused := l.count(func(a *attempt) bool { return a.refused })
	takesKeys := slices.Contains(l.allowed, methodPublicKey)
	takesPasswords := slices.Contains(l.allowed, methodPassword) || slices.Contains(l.allowed, methodInteractive)
	switch {
	case hungUp && !l.abandoned && refusedKeys > 1:
		return "too many keys were offered for the server's MaxAuthTries: name the right one with Config.Auth or keyfile=, or with IdentityFile and IdentitiesOnly yes"
	case l.count(func(a *attempt) bool { return errors.Is(a.err, errPassphrase) }) > 0:
		return "give the passphrase with Auth.WithPassphrase or Prompt.Secret, or load the key with ssh-add"
	case l.partials > 0:
		return "the server wants a further method (its AuthenticationMethods): give a second key, a password or Prompt.Secret"
	case refused > refusedKeys:
		return "check the user name and the password"
	case refusedKeys > 0:
		return fmt.Sprintf("the key is probably not in the authorized_keys of %q on that host, or the user name is wrong (a new cloud host gets the key from its metadata service, some time after sshd starts)", l.Settings.User)
	case takesKeys:
		return "give a usable key with Config.Auth, keyfile= or IdentityFile, or load one with ssh-add"
	case takesPasswords:
		return "give a password with sshdial.Password or Prompt.Secret"
	}
	return "sshdial logs in by publickey, password or keyboard-interactive: for any other method, log in with ssh as a ControlMaster"
}
