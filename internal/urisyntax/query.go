package urisyntax

import (
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Query is parameters in one spelling: lower-case names, each once, in the order first given.
// Being a string, it is immutable and comparable.
type Query string

func splitQuery(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '&' || r == ';' })
}

func parseQuery(text string) (q Query, err error) {
	for _, pair := range splitQuery(text) {
		name, value, _ := strings.Cut(pair, "=")
		if name, err = unescape("query", name); err != nil {
			return "", err
		}
		if value, err = unescape("query", value); err != nil {
			return "", err
		}
		q = q.With(name, value)
	}
	return q, nil
}

// All yields each name and value, decoded.
func (q Query) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, pair := range splitQuery(string(q)) {
			name, value, _ := strings.Cut(pair, "=")
			name, _ = url.PathUnescape(name)
			value, _ = url.PathUnescape(value)
			if !yield(name, value) {
				return
			}
		}
	}
}

// Get returns a parameter's value, and whether it is there.
func (q Query) Get(name string) (string, bool) {
	for have, value := range q.All() {
		if have == strings.ToLower(name) {
			return value, true
		}
	}
	return "", false
}

// Flag reads a parameter that is on or off. It is a number, as in virsh, where 0 is off;
// or true or false, as users of terraform-provider-libvirt write.
func (q Query) Flag(name string) (bool, error) {
	value, given := q.Get(name)
	if on, err := strconv.ParseBool(strings.ToLower(value)); err == nil {
		return on, nil
	}
	number, err := strconv.Atoi(value)
	if given && err != nil {
		return false, fmt.Errorf("the URI parameter %s must be 0 or 1, or false or true", name)
	}
	return number != 0, nil
}

// With returns q with a parameter added or replaced.
func (q Query) With(name, value string) Query {
	prefix := escape(strings.ToLower(name)) + "="
	pairs := splitQuery(string(q))
	if i := slices.IndexFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, prefix) }); i >= 0 {
		pairs[i] = prefix + escape(value)
	} else {
		pairs = append(pairs, prefix+escape(value))
	}
	return Query(strings.Join(pairs, "&"))
}

// escape gives text that virsh and url.ParseQuery read alike, and keeps paths legible.
func escape(text string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/", "%2C", ",", "%3A", ":", "%24", "$").Replace(url.QueryEscape(text))
}
