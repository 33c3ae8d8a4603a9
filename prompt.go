package sshdial

import (
	"context"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/login"
	"github.com/sshdial/sshdial/internal/tty"
)

// Prompt asks a person for what a login lacks. Either function may be nil, and is then not asked.
// Each should return when its context ends, which happens once no caller is waiting for the login.
type Prompt struct {
	// Trust is asked about a host whose key is unknown, never about a changed or revoked key.
	// A yes is saved to known_hosts.
	Trust func(ctx context.Context, k HostKey) (bool, error)

	// Secret is asked for a passphrase, a password or a one-time code. A Dialer keeps a passphrase or password
	// that worked for its later logins. After an error, or an empty passphrase, it goes on to the next credential.
	Secret func(ctx context.Context, q Question) (string, error)
}

// HostKey is the key of a host that is not known yet.
type HostKey struct {
	Host string // as known_hosts will name it: host, or [host]:port
	Key  ssh.PublicKey
}

// Question is a request for a secret.
type Question struct {
	Kind QuestionKind
	User string // who is logging in
	Host string // and where, which may be a jump host
	File string // the key file that a passphrase is for; else empty
	Text string // the words to show, with control characters other than line breaks escaped
	Echo bool   // whether the answer may be shown as it is typed
}

// QuestionKind says what a Question asks for, and so who will see the answer.
type QuestionKind int

const (
	// AskPassphrase asks for a key's passphrase, which stays on this machine.
	AskPassphrase QuestionKind = iota
	// AskPassword asks for the user's password, which goes to the server.
	AskPassword
	// AskChallenge is the server's own keyboard-interactive question, and the answer goes to it.
	AskChallenge
)

// TerminalPrompt asks on the controlling terminal, never on standard input. With no terminal it uses
// SSH_ASKPASS, or fails at once. Questions from all Dialers come one at a time. As with ssh, what was typed
// before one is dropped. Cancelling one restores the terminal and takes no later input.
//
// BatchMode and no_tty silence this prompt only: a program's own functions are still called.
func TerminalPrompt() Prompt {
	return Prompt{Trust: confirmOnTerminal, Secret: askOnTerminal}
}

func confirmOnTerminal(ctx context.Context, k HostKey) (bool, error) {
	if err := checkSilence(ctx); err != nil {
		return false, err
	}
	fingerprint := ssh.FingerprintSHA256(k.Key)
	return tty.Confirm(ctx, fmt.Sprintf(
		"The host %s is not known.\nIts %s key has the fingerprint %s\nTrust it (yes/no/fingerprint)? ",
		fault.Escape(k.Host), k.Key.Type(), fingerprint), fingerprint)
}

func askOnTerminal(ctx context.Context, q Question) (string, error) {
	if err := checkSilence(ctx); err != nil {
		return "", err
	}
	if q.Kind == AskChallenge {
		// The server chose the words, so it must not be able to pass for a local question.
		q.Text = tty.Attribute(q.User+"@"+q.Host, q.Text)
	}
	return tty.Ask(ctx, q.Text, q.Echo)
}

// silenceKey holds the reason why the terminal must not be used, or "". It travels in the context and not in
// the question, since a program may stand between the login and TerminalPrompt, and ask a question of its own.
type silenceKey struct{}

// checkSilence returns the terminal's answer under BatchMode and no_tty, and else nil.
func checkSilence(ctx context.Context) error {
	if reason, _ := ctx.Value(silenceKey{}).(string); reason != "" {
		return fmt.Errorf("%w: %s", fault.ErrCannotAsk, reason)
	}
	return nil
}

// loginOptions returns the Options with which a login asks p.
func (p Prompt) loginOptions() login.Options {
	// The turn has an effect only on questions that reach the terminal, so any Trust may have it.
	options := login.Options{TakeTurn: tty.WithTurn}
	if p.Trust != nil {
		options.Trust = func(ctx context.Context, name string, key ssh.PublicKey, silence string) (bool, error) {
			return p.Trust(context.WithValue(ctx, silenceKey{}, silence), HostKey{Host: name, Key: key})
		}
	}
	if p.Secret != nil {
		options.Secret = func(ctx context.Context, q auth.Question) (string, error) {
			ctx = context.WithValue(ctx, silenceKey{}, q.Silence)
			return p.Secret(ctx, Question{Kind: QuestionKind(q.Kind), User: q.User, Host: q.Host, File: q.File, Text: q.Text, Echo: q.Echo})
		}
	}
	return options
}
