// Package shell keeps text from becoming shell syntax, and starts local commands.
package shell

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Quote returns word as one word of a command line. Backslashes and ! are escaped outside the quotes,
// since fish and csh, which may be a remote user's login shell, act on them inside.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`).Replace(word) + "'"
}

// Script returns a command line that runs a one-line script under sh, whatever the login shell is.
func Script(script string) string { return "sh -c " + Quote(script) }

// CheckHost refuses a host name that could act as an option or as shell syntax.
func CheckHost(host string) error {
	return check("host", host, "'`\"$\\;&<>|(){}[], *?!#/@")
}

// CheckUser refuses a user name that could act as an option or as shell syntax.
// Spaces, DOMAIN\name and a machine account's final $ are allowed.
func CheckUser(user string) error {
	if strings.Contains(user, " -") || strings.HasSuffix(user, `\`) {
		return fmt.Errorf("the user name holds characters that a shell would act on")
	}
	return check("user", strings.TrimSuffix(user, "$"), "'`\"$;&<>|(){}")
}

// check does not repeat the name: in a mistyped URI it may be part of a password.
func check(what, name, forbidden string) error {
	if strings.HasPrefix(name, "-") {
		return fmt.Errorf("the %s name starts with -, like an option", what)
	}
	for _, r := range name {
		if r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(forbidden, r) {
			return fmt.Errorf("the %s name holds the character %q, which is not allowed", what, r)
		}
	}
	return nil
}
