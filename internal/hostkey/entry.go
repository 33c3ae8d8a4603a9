package hostkey

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// A marker is the word with an @ that may begin a known_hosts line.
type marker int

const (
	noMarker marker = iota
	authorityMarker
	revokedMarker
	badMarker
)

// An entry is a known_hosts line that names the host, or a pin.
type entry struct {
	marker marker
	key    ssh.PublicKey
	source source
	line   int
}

// A source is where entries come from: a file's path, or words for anything else.
type source struct {
	name   string
	isFile bool
	isPin  bool
}

// location says where the entry is, for a message.
func (e entry) location() string {
	if e.source.isPin {
		return fmt.Sprintf("pin %d", e.line)
	}
	return fmt.Sprintf("%s line %d", e.source.name, e.line)
}

func (e entry) knownKey() knownhosts.KnownKey {
	return knownhosts.KnownKey{Key: e.key, Filename: e.source.name, Line: e.line}
}

// matchesOffer reports whether the entry holds the offered key or its authority, as its marker requires.
func (e entry) matchesOffer(o offer) bool {
	switch e.marker {
	case authorityMarker:
		return o.signedBy(e.key)
	case revokedMarker:
		return o.isRevokedBy(e.key)
	default:
		return o.is(e.key)
	}
}

func cutMarker(line []byte) (marker, []byte) {
	if len(line) == 0 || line[0] != '@' {
		return noMarker, line
	}
	word, rest := cutField(line)
	switch string(word) {
	case "@cert-authority":
		return authorityMarker, rest
	case "@revoked":
		return revokedMarker, rest
	}
	return badMarker, rest
}

// readEntries returns the lines of r that name the host, and skips bad ones. However many there are, it keeps
// only those that decide on the offer, and a few of each other kind for ordering algorithms and wording errors.
func readEntries(ctx context.Context, r io.Reader, from source, name string, o offer) ([]entry, error) {
	const maxPerKind = 8
	type kind struct {
		marker   marker
		keyType  string
		deciding bool
	}
	var entries []entry
	kept := map[kind]int{}
	host := newMatcher(name)
	lines := newLineReader(ctx, r)
	for lines.next() {
		if isComment(lines.line) {
			continue
		}
		mark, rest := cutMarker(lines.line)
		hosts, rest := cutField(rest)
		if mark == badMarker || !host.matches(hosts) {
			continue
		}
		key, err := parseKey(rest)
		if err != nil {
			continue
		}
		e := entry{marker: mark, key: key, source: from, line: lines.number}
		if k := (kind{mark, key.Type(), e.matchesOffer(o)}); kept[k] < maxPerKind {
			kept[k]++
			entries = append(entries, e)
		}
	}
	return entries, lines.err
}

// findMatch returns the first entry with the marker that matches the offer.
func findMatch(entries []entry, mark marker, o offer) (entry, bool) {
	for _, e := range entries {
		if e.marker == mark && e.matchesOffer(o) {
			return e, true
		}
	}
	return entry{}, false
}

func withMarker(entries []entry, mark marker) []entry {
	var with []entry
	for _, e := range entries {
		if e.marker == mark {
			with = append(with, e)
		}
	}
	return with
}
