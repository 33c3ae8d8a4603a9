package auth

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/setting"
)

func takesPasswords(methods []string) bool {
	return slices.Contains(methods, methodPassword) || slices.Contains(methods, methodInteractive)
}

// hint gives the likeliest way to mend a refused login. The cases go from the surest cause to the least sure.
func (l *Login) hint(hungUp bool) fault.Hint {
	var (
		refusedKeys     = l.count(func(a *attempt) bool { return a.refused && a.method == methodPublicKey })
		refusedPassword = l.some(func(a *attempt) bool { return a.refused && a.method != methodPublicKey })
		encrypted       = l.failedWith(errPassphrase)
		// An attempt has a method only once it has been put to the server.
		encryptedAndWanted = l.some(func(a *attempt) bool { return errors.Is(a.err, errPassphrase) && a.method != "" })
		unlock             = passphraseRemedies(runtime.GOOS, l.isConfigured("UseKeychain"))
	)
	switch {
	case l.failedWith(errPasswordExpired):
		return fault.Advise("", fault.Try("log in once with ssh from a terminal to change the password, or have an administrator reset it"))
	case l.some(func(a *attempt) bool { return fault.IsOutOfDescriptors(a.err) }):
		return fault.Advise(fault.DescriptorsHint)
	case hungUp && !l.abandoned && refusedKeys > 1:
		return fault.Advise("too many keys were offered for the server's MaxAuthTries",
			fault.Try("name the right one with %s", setting.AnyOf{setting.Credential, setting.Param("keyfile=")}),
			fault.Try("set %s", setting.Keyword("IdentityFile and IdentitiesOnly yes")))
	case encryptedAndWanted, encrypted && refusedKeys == 0 && !refusedPassword:
		return fault.Advise("", unlock...)
	case refusedPassword:
		return fault.Advise("", fault.Try("check the user name and the password"))
	case l.partials > 0:
		return fault.Advise("the server wants a further method (its AuthenticationMethods)",
			fault.Try("give a second key"), fault.Try("give a password or a code with %s", passwordSettings()))
	case l.some(func(a *attempt) bool { return a.refused && a.cert != nil && hasExpired(a.cert) }):
		return fault.Advise("", fault.Try("renew the certificate, which has expired"))
	case refusedKeys > 0:
		cause := fmt.Sprintf("the key is probably not in the authorized_keys of %q on that host, or the user name is wrong "+
			"(a new cloud host gets the key from its metadata service, some time after sshd starts)", l.Settings.User)
		if encrypted {
			return fault.Advise(cause+"; or the encrypted key is the right one", unlock...)
		}
		return fault.Advise(cause)
	}
	return l.nothingOfferedHint()
}

// nothingOfferedHint is for a login in which the server ruled on no credential.
func (l *Login) nothingOfferedHint() fault.Hint {
	takesKeys, useAgent := slices.Contains(l.allowed, methodPublicKey), fault.Try("load a key with ssh-add")
	switch {
	case takesKeys && !l.limitsMethods() && !slices.Contains(l.Settings.AuthMethods, methodPublicKey):
		return fault.Advise("PubkeyAuthentication or PreferredAuthentications rules out the agent and IdentityFile", fault.Try("allow publickey there"))
	case takesKeys && l.JumpHost:
		return fault.Advise("",
			fault.Try("give a usable key with %s", setting.AnyOf{setting.Credential, setting.Keyword("this host's IdentityFile")}),
			useAgent,
			fault.Try("name the key in ssh_config, since %s and passwords go to the destination alone", setting.Param("keyfile=")))
	case takesKeys:
		ways := setting.AnyOf{setting.Credential, setting.Param("keyfile="), setting.Keyword("IdentityFile")}
		return fault.Advise("", fault.Try("give a usable key with %s", ways), useAgent)
	case takesPasswords(l.allowed) && l.JumpHost:
		return fault.Advise("a jump host gets a password only from a prompt", fault.Try("answer with %s", setting.Prompt))
	case takesPasswords(l.allowed):
		return fault.Advise("", fault.Try("give a password with %s", passwordSettings()))
	}
	return fault.Advise("sshdial logs in by publickey, password or keyboard-interactive", fault.Try("for any other method, log in with ssh as a ControlMaster"))
}

func passwordSettings() setting.AnyOf { return setting.AnyOf{setting.Password, setting.Prompt} }

// passphraseRemedies lists the ways to use an encrypted key on the system goos.
func passphraseRemedies(goos string, useKeychain bool) []fault.Remedy {
	load := fault.Try("load the key with ssh-add")
	if hasKeychain(goos, useKeychain) {
		load = fault.Try("load the key from the keychain with ssh-add --apple-load-keychain")
	}
	return []fault.Remedy{fault.Try("give the passphrase with %s", setting.AnyOf{setting.Passphrase, setting.Prompt}), load}
}
