package sshconfig

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const maxHops = 16

// errBadJump repeats nothing, since a mistyped URI may hold a password.
var errBadJump = errors.New("each host must be [user@]host[:port] or an ssh:// URI, with no password")

// jumpList takes the rest of the line up to any #. Quotes around it and spaces after its commas
// are dropped, as they are by the shell that ssh hands them to.
func jumpList(a arguments) ([]string, error) {
	text, comment, _ := strings.Cut(strings.TrimLeft(a.raw, blanks+"="), "#")
	if comment != "" && text == strings.TrimRight(text, blanks) && strings.Contains(comment, "@") {
		return nil, errBadJump // the # is in a password, and what stands before it is not the host
	}
	text = strings.TrimRight(text, blanks)
	if len(a.words) == 1 && strings.HasPrefix(text, `"`) {
		text = a.words[0]
	}
	if text == "" {
		return nil, errNoValue
	}
	_, err := parseJumps(text)
	return []string{text}, err
}

func checkJumps(jumps []Jump) error {
	if len(jumps) > maxHops {
		return fmt.Errorf("past the limit of %d hops", maxHops)
	}
	for _, jump := range jumps {
		if err := checkNames(jump.User, jump.Host); err != nil {
			return err
		}
	}
	return nil
}

func parseJumps(text string) ([]Jump, error) {
	if text == "" || isNone(text) {
		return nil, nil
	}
	var jumps []Jump
	for item := range strings.SplitSeq(text, ",") {
		if len(jumps) > maxHops {
			break // enough for checkJumps to refuse
		}
		jump, ok := parseJump(strings.Trim(item, blanks))
		if !ok {
			return nil, errBadJump
		}
		jumps = append(jumps, jump)
	}
	return jumps, nil
}

func parseJump(text string) (jump Jump, ok bool) {
	text, isURI := strings.CutPrefix(text, "ssh://")
	if isURI {
		text = strings.TrimSuffix(text, "/")
	}
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		jump.User, text = text[:at], text[at+1:]
		if isURI {
			jump.User = userOfURI(jump.User)
		}
		if jump.User == "" || strings.Contains(jump.User, ":") { // the latter is a password
			return jump, false
		}
	}
	host, port, _ := strings.Cut(text, ":")
	if inside, bracketed := strings.CutPrefix(text, "["); bracketed {
		var closed bool
		if host, port, closed = strings.Cut(inside, "]"); !closed || port != "" && port[0] != ':' {
			return jump, false
		}
		port = strings.TrimPrefix(port, ":")
	}
	if jump.Host = host; isURI {
		jump.Host = strings.TrimSuffix(host, ".")
	}
	var err error
	if port != "" {
		jump.Port, err = parseDialPort(port)
	}
	return jump, err == nil && jump.Host != "" && !strings.Contains(text, "/")
}

// userOfURI drops connection parameters and decodes the rest. It returns "" for a malformed one.
func userOfURI(userinfo string) string {
	encoded, _, _ := strings.Cut(userinfo, ";")
	user, _ := url.QueryUnescape(encoded)
	return user
}

// formatJumps writes a ProxyJump as ssh -G does, which rewrites the last host only.
func formatJumps(text string) string {
	jumps, _ := parseJumps(text)
	if len(jumps) == 0 {
		return ""
	}
	last, out := jumps[len(jumps)-1], text[:strings.LastIndexByte(text, ',')+1]
	if last.User != "" {
		out += last.User + "@"
	}
	if strings.Contains(last.Host, ":") || strings.Trim(last.Host, "0123456789.") == "" {
		last.Host = "[" + last.Host + "]"
	}
	if out += last.Host; last.Port != 0 {
		out += ":" + strconv.Itoa(last.Port)
	}
	return out
}
