package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

var errHelp = errors.New("help was asked for")

type usageError string

func (e usageError) Error() string { return string(e) }

// usageErrorWith puts a word of the command line, shortened, in the place of format's %s.
func usageErrorWith(format string, word string) error {
	return usageError(fmt.Sprintf(format, fault.Clip(word, 40)))
}

// flags are what the command line says besides its verb, TARGET and arguments.
type flags struct {
	configFile   string
	options      []string // -o, and the flags that are short for one, in order: the first value wins
	beforeTarget int      // how many of the options stood before TARGET
	overrides    []string // options from flags such as -t and -q, which beat any -o; the last value wins
	forwards     []sshconfig.Forward
	stdioAddr    string // -W
	wait         time.Duration
	systemSSH    sshdial.SystemSSH
	hasJumpFlag  bool
	json         bool
	showConfig   bool // -G
	showVersion  bool // -V
	flagsEnded   bool // "--" has been read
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
	err = c.readArguments(args[1:])
	c.console.setLevel(c.value("LogLevel"))
	return c, err
}

// readArguments reads what follows the verb.
func (c *call) readArguments(args []string) error {
	args, err := c.readFlags(args)
	switch {
	case err != nil, c.showVersion:
		return err
	case c.verb.noTarget && len(args) > 0:
		return usageError("too many arguments")
	case c.verb.noTarget:
		return nil
	case c.verb.name == "copy":
		return c.readCopyOperands(args)
	case len(args) == 0:
		return usageError("TARGET is missing")
	}
	c.target, c.args, c.beforeTarget = args[0], args[1:], len(c.options)
	if c.verb.name == "run" {
		return c.readRunArguments()
	}
	takesCommand := c.verb.maxArgs > 1 // whose own words may look like flags
	flagFollowsTarget := len(c.args) > 0 && isFlag(c.args[0]) && c.args[0] != "--"
	switch {
	case flagFollowsTarget, !takesCommand && slices.ContainsFunc(c.args, isFlag):
		return usageError("flags go before TARGET")
	case len(c.args) < c.verb.minArgs:
		return usageError("ADDR is missing")
	case len(c.args) > c.verb.maxArgs:
		return usageError("too many arguments")
	}
	return nil
}

// readRunArguments takes flags between TARGET and the command's first word, as ssh does.
func (c *call) readRunArguments() (err error) {
	switch {
	case !c.flagsEnded:
		c.args, err = c.readFlags(c.args)
	case len(c.args) > 0 && c.args[0] == "--":
		c.args = c.args[1:]
	}
	return err
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func isHelpFlag(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

func findVerb(name string) (verb, error) {
	if name == "--version" {
		name = "version"
	}
	var names []string
	for _, v := range verbs() {
		if v.name == name {
			return v, nil
		}
		names = append(names, v.name)
	}
	// The word is not repeated: it may be a target with a password.
	if nearest := fault.Nearest(name, names); nearest != "" {
		return verb{}, usageErrorWith("unknown verb; did you mean %s?", nearest)
	}
	return verb{}, usageError("the first argument must be a verb")
}

// readFlags follows getopt, since package flag knows neither -p2222 nor -tA. It returns what is left.
func (c *call) readFlags(args []string) (_ []string, err error) {
	for len(args) > 0 && isFlag(args[0]) && err == nil {
		word := args[0]
		switch args = args[1:]; {
		case word == "--":
			c.flagsEnded = true
			return args, nil
		case isHelpFlag(word):
			err = errHelp
		case c.verb.name == "doctor" && (word == "-json" || word == "--json"):
			c.json = true
		case word[1] == '-':
			args, err = c.readLongFlag(word, args)
		default:
			args, err = c.readLetters(word[1:], args)
		}
	}
	return args, err
}

// readLongFlag reads --name=value, or --name with the next argument for its value.
func (c *call) readLongFlag(word string, args []string) ([]string, error) {
	name, value, joined := strings.Cut(word, "=")
	if !joined && len(args) > 0 {
		value, args = args[0], args[1:]
	}
	switch name {
	case "--wait":
		return args, c.setWait(value)
	case "--system-ssh":
		return args, c.setSystemSSH(value)
	default:
		return nil, usageErrorWith("unknown flag %s", name)
	}
}

func (c *call) setSystemSSH(value string) error {
	var known bool
	c.systemSSH, known = map[string]sshdial.SystemSSH{
		"never": sshdial.SystemSSHNever, "fallback": sshdial.SystemSSHFallback, "always": sshdial.SystemSSHAlways,
	}[value]
	if !known {
		return usageError("--system-ssh needs fallback, always or never")
	}
	return nil
}

// setWait also takes a bare number for seconds, as ssh_config and sleep do.
func (c *call) setWait(value string) (err error) {
	if strings.Trim(value, "0123456789") == "" {
		value += "s"
	}
	if c.wait, err = time.ParseDuration(value); err != nil || c.wait < 0 {
		return usageError("--wait needs a duration such as 30s or 5m")
	}
	return nil
}

// readLetters reads one word of flags, the last of which may take the next argument for its value.
func (c *call) readLetters(letters string, args []string) ([]string, error) {
	for i, letter := range letters {
		if !strings.ContainsRune(commonLetters+c.verb.letters, letter) {
			return nil, usageErrorWith("unknown flag -%s", string(letter))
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
			return nil, usageErrorWith("-%s needs a value", string(letter))
		}
		return args, c.setValue(letters[i], value)
	}
	return args, nil
}
