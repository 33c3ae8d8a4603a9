package sshconfig

import (
	"bytes"
	"runtime"
	"strings"

	"github.com/sshdial/sshdial/internal/shell"
)

// shellLine follows the quoting of one command line as it is written, so that a value can be put in as text.
type shellLine interface {
	// advance is told each byte of the line's own text.
	advance(c byte)
	appendValue(line []byte, value string) []byte
}

func newShellLine() shellLine {
	if runtime.GOOS == "windows" {
		return &windowsLine{percent: "^%"}
	}
	return &shLine{}
}

// newProxyLine is for a ProxyCommand, which on Windows no shell reads, so that a caret would stay.
// Should the program be a batch file, the quotes around each % still keep it from naming a variable.
func newProxyLine() shellLine {
	if runtime.GOOS == "windows" {
		return &windowsLine{percent: "%"}
	}
	return &shLine{}
}

// isPlain reports whether value is the same text to a shell inside quotes and outside them.
func isPlain(value string) bool { return value == "" || shell.Quote(value) == value }

type shLine struct {
	open       []byte // quotes and parentheses, outermost first
	backquoted bool   // one of those is a backquote
	escaping   bool   // a backslash acts on what comes next
	previous   byte
}

func (l *shLine) innermost() byte {
	if len(l.open) == 0 {
		return ' '
	}
	return l.open[len(l.open)-1]
}

func (l *shLine) advance(c byte) {
	inner := l.innermost()
	closes := inner == '(' && c == ')' || inner == c && strings.IndexByte("'\"`", c) >= 0
	opensCommand := c == '`' || c == '(' && l.previous == '$' // also within double quotes
	opensGroup := inner != '"' && strings.IndexByte(`"'(`, c) >= 0
	switch {
	case l.escaping:
		l.escaping, c = false, 0
	case closes:
		l.open = l.open[:len(l.open)-1]
		l.backquoted = l.backquoted && c != '`'
	case inner == '\'':
		// Nothing else is special within single quotes.
	case c == '\\':
		l.escaping = true
	case opensCommand, opensGroup:
		l.open = append(l.open, c)
		l.backquoted = l.backquoted || c == '`'
	}
	l.previous = c
}

// appendValue steps out of any quotes that are open, quotes value, and steps back in.
func (l *shLine) appendValue(line []byte, value string) []byte {
	quote := ""
	if inner := l.innermost(); inner == '\'' || inner == '"' {
		quote = string(inner)
	}
	// A backslash just before the token must not take the quote that follows.
	if l.escaping && quote == "" {
		line = line[:len(line)-1]
	} else if l.escaping {
		line = append(line, '\\')
	}
	l.escaping, l.previous = false, 0
	quoted := quote + shell.Quote(value) + quote
	if l.backquoted {
		quoted = strings.ReplaceAll(strings.ReplaceAll(quoted, `\`, `\\`), "`", "\\`")
	}
	return append(line, quoted...)
}

// windowsLine is a command line on Windows.
type windowsLine struct {
	percent string // how a % is written
	quoted  bool
}

func (l *windowsLine) advance(c byte) { l.quoted = l.quoted != (c == '"') }

// appendValue puts each % outside the quotes, since cmd.exe expands %NAME% inside them.
// It drops double quotes, which cmd.exe cannot carry and no Windows name holds.
func (l *windowsLine) appendValue(line []byte, value string) []byte {
	if !l.quoted {
		line = appendDoubleQuote(line)
	}
	for _, c := range []byte(strings.ReplaceAll(value, `"`, "")) {
		if c == '%' {
			line = append(appendDoubleQuote(line), l.percent+`"`...)
		} else {
			line = append(line, c)
		}
	}
	if !l.quoted {
		line = appendDoubleQuote(line)
	}
	return line
}

// appendDoubleQuote first doubles the backslashes that would escape it.
func appendDoubleQuote(line []byte) []byte {
	return append(append(line, line[len(bytes.TrimRight(line, `\`)):]...), '"')
}
