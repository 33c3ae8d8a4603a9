package sshconfig

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const blanks = " \t\r\n"

// line is a keyword and the text after it, both as written.
type line struct {
	number        int
	keyword, rest string
}

// splitLines finds the keyword of each line that is not blank or a comment. lines[0] is number first.
//
// The parser library misreads Host, Match, Include, # and quotes, and opens included files itself.
// So each keyword is masked, and all that the library would act on is percent-encoded.
func splitLines(lines []string, first int) ([]line, error) {
	// The library takes time quadratic in a line's length, so it sees only the start of a long one.
	const shown, cutMark = 256, "."
	var masked strings.Builder
	var split []line
	for i, text := range lines {
		text, _, _ = strings.Cut(text, "\x00")
		text = strings.TrimLeft(strings.TrimRight(text, blanks+"\f"), blanks)
		if text == "" || text[0] == '#' {
			continue
		}
		l := line{number: first + i}
		if len(text) > shown {
			text, l.rest = text[:shown]+cutMark, text[shown:]
		}
		mask(&masked, text)
		split = append(split, l)
	}
	parsed, err := ssh_config.DecodeBytes([]byte(masked.String()))
	if err != nil {
		return nil, fmt.Errorf("splitting lines: %w", err)
	}
	next := 0
	for _, node := range parsed.Hosts[0].Nodes {
		if pair, ok := node.(*ssh_config.KV); ok {
			l, start := &split[next], unmask(pair.Value)
			if l.rest != "" {
				start = strings.TrimSuffix(start, cutMark)
			}
			l.keyword, l.rest = unquoteKeyword(unmask(pair.Key[1:])), strings.TrimLeft(start+l.rest, blanks)
			next++
		}
	}
	return split, nil
}

// mask writes text as a line with a keyword that the library does not know.
func mask(out *strings.Builder, text string) {
	out.WriteByte('_')
	inKeyword := true
	for _, c := range []byte(text) {
		switch {
		case inKeyword && c == '=':
			// The library would drop this =, and then take a second one for the separator.
			out.WriteString(" =")
			inKeyword = false
		case inKeyword && strings.IndexByte(blanks, c) >= 0:
			out.WriteByte(' ')
			inKeyword = false
		case c == '\t' || c >= ' ' && c <= '~' && c != '%' && c != '#' && c != '"':
			out.WriteByte(c)
		default:
			fmt.Fprintf(out, "%%%02x", c)
		}
	}
	out.WriteString(" \n")
}

func unmask(text string) string {
	plain, _ := url.PathUnescape(text) // mask wrote every escape
	return plain
}

func unquoteKeyword(keyword string) string {
	if strings.Count(keyword, `"`) == 2 && strings.HasSuffix(keyword, `"`) {
		return strings.ReplaceAll(keyword, `"`, "")
	}
	return keyword
}
