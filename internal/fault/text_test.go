package fault_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/fault"
)

func TestEscapeHidesOnlyWhatATerminalWouldActOn(t *testing.T) {
	for text, escaped := range map[string]string{
		`größe 'a' "b" C:\x`: `größe 'a' "b" C:\x`,
		"\x1b[2J\a":          `\x1b[2J\a`,
		"a\r\n\tb":           `a\r\n\tb`,
		"\x9b\u009b":         `\x9b\u009b`,
		"a\u202eb":           `a\u202eb`,
	} {
		assert.Equal(t, escaped, fault.Escape(text))
		assert.Equal(t, escaped, fault.Escape(escaped))
	}
}

func TestEscapeLinesKeepsLineBreaks(t *testing.T) {
	assert.Equal(t, "a\nb\\rc\n", fault.EscapeLines("a\r\nb\rc\n"))
}

func TestOneLineJoinsLinesAndKeepsTheEnd(t *testing.T) {
	assert.Equal(t, `a / b\a`, fault.OneLine([]byte(" a \r\n\nb\a\n")))

	line := fault.OneLine([]byte(strings.Repeat("x", 5000) + "end"))
	assert.Equal(t, strings.Repeat("x", 1021)+"end", line)
}

func TestClipMarksACut(t *testing.T) {
	assert.Equal(t, "abc", fault.Clip("abc", 3))
	assert.Equal(t, "abc...", fault.Clip("abcd", 3))
}

func TestNearestSuggestsOnlyACloseName(t *testing.T) {
	names := []string{"keyfile", "known_hosts", "ProxyJump"}
	for word, nearest := range map[string]string{"keyfiel": "keyfile", "proxyjmp": "ProxyJump", "socket": "", "": ""} {
		assert.Equal(t, nearest, fault.Nearest(word, names), word)
	}
}
