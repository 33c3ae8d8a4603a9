package auth

import (
	"errors"
	"fmt"
	"slices"
)

const passphraseHint = "give the passphrase with Auth.WithPassphrase or Prompt.Secret, or load the key with ssh-add"

func takesPasswords(methods []string) bool {
	return slices.Contains(methods, methodPassword) || slices.Contains(methods, methodInteractive)
}

// hint gives the likeliest way to mend a refused login.
func (l *Login) hint(hungUp bool) string {
	refusedKeys := l.count(func(a *attempt) bool { return a.refused && a.method == methodPublicKey })
	locked := l.some(func(a *attempt) bool { return errors.Is(a.err, errPassphrase) })
	lockedAndWanted := l.some(func(a *attempt) bool { return errors.Is(a.err, errPassphrase) && a.method != "" })
	takesKeys := slices.Contains(l.allowed, methodPublicKey)
	switch {
	case hungUp && !l.abandoned && refusedKeys > 1:
		return "too many keys were offered for the server's MaxAuthTries: name the right one with Config.Auth or keyfile=, or with IdentityFile and IdentitiesOnly yes"
	case lockedAndWanted, locked && !l.some(func(a *attempt) bool { return a.refused }):
		return passphraseHint
	case l.some(func(a *attempt) bool { return a.refused && a.method != methodPublicKey }):
		return "check the user name and the password"
	case l.partials > 0:
		return "the server wants a further method (its AuthenticationMethods): give a second key, a password or Prompt.Secret"
	case l.some(func(a *attempt) bool { return a.refused && a.cert != nil && hasExpired(a.cert) }):
		return "renew the certificate, which has expired"
	case refusedKeys > 0:
		hint := fmt.Sprintf("the key is probably not in the authorized_keys of %q on that host, or the user name is wrong (a new cloud host gets the key from its metadata service, some time after sshd starts)", l.Settings.User)
		if locked {
			hint += "; if the encrypted key is the right one, " + passphraseHint
		}
		return hint
	case takesKeys && !l.limitsMethods() && !slices.Contains(l.Settings.AuthMethods, methodPublicKey):
		return "PubkeyAuthentication or PreferredAuthentications rules out the agent and IdentityFile: allow publickey there"
	case takesKeys && l.JumpHost:
		return "give a usable key with Config.Auth or this host's IdentityFile, or load one with ssh-add (keyfile= and passwords go to the destination alone)"
	case takesKeys:
		return "give a usable key with Config.Auth, keyfile= or IdentityFile, or load one with ssh-add"
	case takesPasswords(l.allowed) && l.JumpHost:
		return "a jump host gets a password only from a prompt: set Prompt.Secret"
	case takesPasswords(l.allowed):
		return "give a password with sshdial.Password or Prompt.Secret"
	}
	return "sshdial logs in by publickey, password or keyboard-interactive: for any other method, log in with ssh as a ControlMaster"
}
