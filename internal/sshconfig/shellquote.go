package sshconfig

import (
	"runtime"
	"strings"

	"github.com/sshdial/sshdial/internal/shell"
)

// isPlain reports whether value is the same text to a shell inside quotes and outside them.
func isPlain(value string) bool { return value == "" || shell.Quote(value) == value }

// quoteForShell appends value to the start of a command line, so that it arrives as that text.
func quoteForShell(before, value string) string {
	if runtime.GOOS == "windows" {
		return quoteForCmd(before, value)
	}
	return quoteForSh(before, value)
}

// quoteForSh steps out of any quotes that are open, quotes value, and steps back in.
func quoteForSh(before, value string) string {
	open, escaping := openConstructs(before)
	quote := ""
	if strings.HasSuffix(open, `'`) || strings.HasSuffix(open, `"`) {
		quote = open[len(open)-1:]
	}
	// A backslash just before the token must not take the quote that follows.
	if escaping && quote == "" {
		before = before[:len(before)-1]
	} else if escaping {
		before += `\`
	}
	quoted := quote + shell.Quote(value) + quote
	if strings.Contains(open, "`") {
		quoted = strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(quoted)
	}
	return before + quoted
}

// openConstructs returns the quotes and parentheses that line leaves open, outermost first,
// and whether it ends in a backslash that escapes what comes next.
func openConstructs(line string) (open string, escaping bool) {
	var stack []byte
	for i, c := range []byte(line) {
		var inner byte
		if len(stack) > 0 {
			inner = stack[len(stack)-1]
		}
		switch {
		case escaping:
			escaping = false
		case inner == '(' && c == ')', inner == c && inner != '(' && inner != 0:
			stack = stack[:len(stack)-1]
		case inner == '\'':
		case c == '\\':
			escaping = true
		case c == '`', c == '(' && i > 0 && line[i-1] == '$', inner != '"' && (c == '"' || c == '\'' || c == '('):
			stack = append(stack, c)
		}
	}
	return string(stack), escaping
}

// quoteForCmd does the same for cmd.exe. That expands %NAME% even inside quotes, so each % goes outside them,
// behind a caret. It has no way to carry a double quote, which no Windows name holds.
func quoteForCmd(before, value string) string {
	value = strings.NewReplacer(`"`, "", "%", `"^%"`).Replace(value)
	if strings.Count(before, `"`)%2 == 1 {
		return before + value
	}
	return doubleFinalBackslashes(before) + `"` + doubleFinalBackslashes(value) + `"`
}

// doubleFinalBackslashes keeps them from escaping a quote that follows.
func doubleFinalBackslashes(text string) string {
	return text + text[len(strings.TrimRight(text, `\`)):]
}
