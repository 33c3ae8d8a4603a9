package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/account"
	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

const lettersWithValue = "FoiJplLRD"

var errHelp = errors.New("help was asked for")

type usageError string

func (e usageError) Error() string { return string(e) }

func misuse(format string, word string) error {
	return usageError(fmt.Sprintf(format, fault.Clip(word, 40)))
}

// flags are what stood before TARGET.
type flags struct {
	configFile string
	options    []string // -o, and the flags that are short for one, in order: the first value wins
	requestTTY string   // -t, -T, -A and -a beat any -o, as with ssh
	agent      string
	forwards   []sshconfig.Forward
	jumped     bool
	json       bool
}

// parse reads a command line. The call is never nil, so that a failure can be reported through it.
func parse(args []string) (*call, error) {
	c := &call{console: newConsole(os.Stderr)}
	if len(args) == 0 {
		return c, usageError("a verb is missing")
	}
	help := args[0] == "help" || isHelpFlag(args[0])
	if help {
		if args = args[1:]; len(args) == 0 {
			return c, errHelp
		}
	}
	var err error
	if c.verb, err = findVerb(args[0]); err != nil {
		return c, err
	}
	if help {
		return c, errHelp
	}
	if args, err = c.readFlags(args[1:]); err != nil {
		return c, err
	}
	if len(args) == 0 {
		return c, usageError("TARGET is missing")
	}
	c.target, c.args = args[0], args[1:]
	switch {
	case c.verb.most <= 1 && slices.ContainsFunc(c.args, isFlag), len(c.args) > 0 && isFlag(c.args[0]) && c.args[0] != "--":
		return c, usageError("flags go before TARGET")
	case len(c.args) < c.verb.least:
		return c, usageError("ADDR is missing")
	case len(c.args) > c.verb.most:
		return c, usageError("too many arguments")
	}
	return c, nil
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func isHelpFlag(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

func findVerb(name string) (verb, error) {
	var names []string
	for _, v := range verbs() {
		if v.name == name {
			return v, nil
		}
		names = append(names, v.name)
	}
	// The word is not repeated: it may be a target with a password.
	if nearest := fault.Nearest(name, names); nearest != "" {
		return verb{}, misuse("unknown verb; did you mean %s?", nearest)
	}
	return verb{}, usageError("the first argument must be a verb")
}

// readFlags follows getopt, since package flag knows neither -p2222 nor -tA. It returns what is left.
func (c *call) readFlags(args []string) (_ []string, err error) {
	for len(args) > 0 && isFlag(args[0]) && err == nil {
		word := args[0]
		switch args = args[1:]; {
		case word == "--":
			return args, nil
		case isHelpFlag(word):
			err = errHelp
		case c.verb.name == "doctor" && (word == "-json" || word == "--json"):
			c.json = true
		case word[1] == '-':
			name, _, _ := strings.Cut(word, "=")
			err = misuse("unknown flag %s", name)
		default:
			args, err = c.readLetters(word[1:], args)
		}
	}
	return args, err
}

// readLetters reads one word of flags, the last of which may take the next argument for its value.
func (c *call) readLetters(letters string, args []string) ([]string, error) {
	for i, letter := range letters {
		if !strings.ContainsRune(commonLetters+c.verb.letters, letter) {
			return nil, misuse("unknown flag -%s", string(letter))
		}
		if !strings.ContainsRune(lettersWithValue, letter) {
			c.setSwitch(letter)
			continue
		}
		value := letters[i+1:]
		if value == "" && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		if value == "" {
			return nil, misuse("-%s needs a value", string(letter))
		}
		return args, c.setValue(letters[i], value)
	}
	return args, nil
}

func (c *call) setSwitch(letter rune) {
	switch letter {
	case 'v':
		c.console.level = slog.LevelDebug
	case 't':
		if c.requestTTY == "yes" || c.requestTTY == "force" {
			c.requestTTY = "force"
		} else {
			c.requestTTY = "yes"
		}
	case 'T':
		c.requestTTY = "no"
	case 'A':
		c.agent = "yes"
	case 'a':
		c.agent = "no"
	case 'N': // forward never runs a remote command, but fingers type this
	}
}

func (c *call) setValue(letter byte, value string) error {
	switch letter {
	case 'F':
		c.configFile = value
	case 'o':
		c.options = append(c.options, value)
	case 'i':
		c.addIdentity(value)
	case 'J':
		if c.jumped {
			return usageError("give -J once, with commas between the jump hosts")
		}
		c.jumped, c.options = true, append(c.options, "ProxyJump="+value)
	case 'l':
		c.options = append(c.options, "User="+literal(value))
	case 'p':
		option := "Port=" + sshconfig.Quote(value)
		if sshconfig.CheckOptions([]string{option}) != nil {
			return usageError("-p needs a port from 1 to 65535")
		}
		c.options = append(c.options, option)
	default:
		spec, err := sshconfig.ParseForward(letter, value)
		if err != nil {
			return usageError(fmt.Sprintf("-%c: %v", letter, fault.At(fault.Config, "", err).Err))
		}
		c.forwards = append(c.forwards, spec)
	}
	return nil
}

// addIdentity leaves out a file that is not there, as ssh does, so that the default keys still apply.
func (c *call) addIdentity(path string) {
	if auth.LooksLikeKey(path) {
		c.log().Warn("ignoring -i, which holds a key's text where a path belongs")
		return
	}
	path, err := account.ExpandTilde(path)
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		c.log().Warn("ignoring -i", "error", err)
		return
	}
	c.options = append(c.options, "IdentityFile="+literal(path))
}

// literal writes a value for an ssh_config keyword that would expand % tokens in it.
func literal(value string) string { return sshconfig.Quote(strings.ReplaceAll(value, "%", "%%")) }

func (f flags) allOptions() (options []string) {
	if f.requestTTY != "" {
		options = append(options, "RequestTTY="+f.requestTTY)
	}
	if f.agent != "" {
		options = append(options, "ForwardAgent="+f.agent)
	}
	return append(options, f.options...)
}

// option returns the first value that the flags give a keyword.
func (f flags) option(keyword string) (value string, given bool) {
	for _, option := range f.options {
		words := strings.FieldsFunc(option, func(r rune) bool { return strings.ContainsRune(" \t=\"", r) })
		if len(words) > 1 && strings.EqualFold(words[0], keyword) {
			return words[1], true
		}
	}
	return "", false
}
