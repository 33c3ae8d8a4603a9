package sshconfig

import (
	"errors"
	"strings"
)

// Quote returns value as one word of an ssh_config line. The keyword still expands ~, % tokens and ${VAR} in it.
func Quote(value string) string {
	if value != "" && !strings.ContainsAny(value, blanks+"\f\"'\\#=") {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

// splitWords splits at blanks outside quotes. With comments, a word that starts with # ends the text.
// A backslash stays unless it escapes something, so Windows paths need no doubling.
func splitWords(text string, comments bool) ([]string, error) {
	var words []string
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || comments && text[0] == '#' {
			return words, nil
		}
		word, rest, err := cutWord(text)
		if err != nil {
			return nil, err
		}
		words, text = append(words, word), rest
	}
}

func cutWord(text string) (word, rest string, err error) {
	plain := 0
	for plain < len(text) && !isSpecial(text[plain]) {
		plain++
	}
	if plain == len(text) || text[plain] == ' ' || text[plain] == '\t' {
		return text[:plain], text[plain:], nil
	}
	var out []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && isEscapable(text[i+1], quote != 0):
			i++
			out = append(out, text[i])
		case quote == 0 && (c == ' ' || c == '\t'):
			return string(out), text[i:], nil
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			out = append(out, c)
		}
	}
	if quote != 0 {
		return "", "", errors.New("a quote is not closed")
	}
	return string(out), "", nil
}

// isEscapable reports whether a backslash before c is an escape, and not text.
func isEscapable(c byte, inQuotes bool) bool {
	return c == '\'' || c == '"' || c == '\\' || c == ' ' && !inQuotes
}

func isSpecial(c byte) bool { return c == ' ' || c == '\t' || c == '"' || c == '\'' || c == '\\' }

// lower folds ASCII only, as ssh does, and leaves bytes that are not UTF-8 alone.
func lower(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	return string(folded)
}

func isNone(word string) bool { return lower(word) == "none" }
