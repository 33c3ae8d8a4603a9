package sshconfig

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // %C names a socket, and must be the name that ssh gives it
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sshdial/sshdial/internal/account"
	"github.com/sshdial/sshdial/internal/fault"
)

// maxExpanded stops a short line of tokens from growing without bound.
const maxExpanded = 1 << 20

// tokens maps the letter after a % to its value.
type tokens map[byte]string

// only returns the tokens with the given letters.
func (t tokens) only(letters string) tokens {
	kept := tokens{}
	for _, letter := range []byte(letters) {
		kept[letter] = t[letter]
	}
	return kept
}

type localNames struct{ user, home, host string }

func findLocalNames() localNames {
	host, _ := os.Hostname() // only tokens use it
	return localNames{user: account.Name(), home: account.Home(), host: host}
}

// tokensFor returns the tokens that most keywords take.
func (e *evaluator) tokensFor(hostName, user, keyAlias string) tokens {
	shortHost, _, _ := strings.Cut(e.local.host, ".")
	port, jump := e.text("Port"), ""
	if jumps, _ := parseJumps(e.text("ProxyJump")); len(jumps) > 0 {
		jump = jumps[len(jumps)-1].Host
	}
	sum := sha1.Sum([]byte(e.local.host + hostName + port + user + jump)) //nolint:gosec // see the import
	return tokens{
		'C': hex.EncodeToString(sum[:]), 'd': e.local.home, 'h': hostName, 'i': strconv.Itoa(os.Getuid()),
		'j': jump, 'k': keyAlias, 'L': shortHost, 'l': e.local.host, 'n': e.query.Host, 'p': port, 'r': user, 'u': e.local.user,
	}
}

// tokensSoFar are for Match exec and Include, which see only the lines above them.
func (e *evaluator) tokensSoFar() (tokens, error) {
	host, err := e.hostNameSoFar()
	return e.tokensFor(host, e.userSoFar(), cmp.Or(e.text("HostKeyAlias"), host)), err
}

func (e *evaluator) userSoFar() string { return cmp.Or(e.text("User"), e.local.user) }

func (e *evaluator) hostNameSoFar() (string, error) {
	if e.final || !e.has("HostName") {
		return e.host, nil
	}
	host, err := expander{tokens: tokens{'h': e.host}}.expand(e.text("HostName"))
	if err == nil {
		host, err = shortName(host)
	}
	return host, errorAt(e.origin("HostName"), "HostName", err)
}

// expander replaces % tokens and ${VAR} in one pass, so that no value is expanded again.
type expander struct {
	tokens    tokens // nil leaves % alone
	variables bool
	// quote, if set, appends a token's value to the text so far.
	quote func(before, value string) string
}

func (x expander) expand(text string) (string, error) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case x.variables && strings.HasPrefix(text[i:], "${"):
			name, _, closed := strings.Cut(text[i+2:], "}")
			if !closed {
				return "", errors.New("a ${ is not closed")
			}
			value, set := os.LookupEnv(name)
			if !set {
				return "", fmt.Errorf("the variable ${%s} is not set", fault.Clip(name, 80))
			}
			out.WriteString(value)
			i += len(name) + 2
		case x.tokens == nil || text[i] != '%':
			out.WriteByte(text[i])
			continue
		case strings.HasPrefix(text[i:], "%%"):
			out.WriteByte('%')
			i++
		case i+1 == len(text):
			return "", errors.New("a % ends the value; write %% for a percent sign")
		default:
			i++
			if err := x.writeToken(&out, text[i]); err != nil {
				return "", err
			}
		}
		if out.Len() > maxExpanded {
			return "", fmt.Errorf("the value expands past the limit of %d MiB", maxExpanded>>20)
		}
	}
	return out.String(), nil
}

func (x expander) writeToken(out *strings.Builder, letter byte) error {
	value, known := x.tokens[letter]
	if !known {
		return fmt.Errorf("%%%c is not a token here; write %%%% for a percent sign", letter)
	}
	if x.quote != nil && !isPlain(value) {
		value = x.quote(out.String(), value)
		out.Reset()
	}
	out.WriteString(value)
	return nil
}

// path expands a file's name. The home is put in last, since a % in it is not a token.
func (t tokens) path(word string) (string, error) {
	x := expander{tokens: t, variables: true}
	if !strings.HasPrefix(word, "~") {
		return x.expand(word)
	}
	end := strings.IndexAny(word+"/", "/"+string(os.PathSeparator))
	home, err := account.ExpandTilde(word[:end])
	if err != nil || end == len(word) {
		return home, err
	}
	rest, err := x.expand(word[end:])
	return strings.TrimSuffix(home, "/") + rest, err
}

func isVariableName(name string) bool {
	return name != "" && strings.Trim(lower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}
