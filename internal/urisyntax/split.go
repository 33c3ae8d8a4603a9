// Package urisyntax takes URIs apart as people type them. net/url is too strict for that in some
// places, takes half of a password for a host in others, and repeats the whole URI in its errors.
package urisyntax

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/shell"
)

// MaxLength is the limit for a URI.
const MaxLength = 8 << 10

const encodeHint = "percent-encode special characters in a user name, password or value (/ is %2F, ? is %3F, # is %23, @ is %40, % is %25)"

// Parts are a URI's decoded parts.
type Parts struct {
	Scheme, User, Password, Host, Path string
	HasPassword                        bool
	Port                               int
	Query                              Query
}

// Split takes a URI or [user@]host[:port] apart. Any of it may be a password, so errors quote none of it.
func Split(text string) (Parts, error) {
	parts, hint, err := split(strings.TrimSpace(text))
	if err != nil {
		return Parts{}, &fault.Error{Err: fmt.Errorf("bad URI: %w", err), Hint: hint}
	}
	return parts, nil
}

func split(text string) (p Parts, hint string, err error) {
	switch {
	case text == "":
		return p, "give [user@]host[:port] or ssh://[user@]host[:port]", errors.New("it is empty")
	case len(text) > MaxLength:
		return p, "", errors.New("it is past the limit of 8 KiB")
	case strings.ContainsFunc(text, unicode.IsControl):
		return p, "", errors.New("it holds a line break or another control character")
	}
	scheme, rest, long := strings.Cut(text, "://")
	if !long {
		p.Scheme = "ssh"
		if err = p.readAuthority(text, false); err == nil && p.Host == "" {
			err = errors.New("it has no host")
		}
		if err == nil && p.HasPassword {
			// ssh takes it all for the user, as some bastions need, and other tools take it for a password.
			return p, "begin with ssh:// to give a password, and there write a colon in a user name as %3A", errors.New("the user name holds a colon")
		}
		return p, "write [user@]host[:port], or begin with ssh:// to add parameters", err
	}
	if p.Scheme = strings.ToLower(scheme); !validScheme(p.Scheme) {
		return p, encodeHint, errors.New("what comes before :// is not a scheme")
	}
	authority := rest
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		authority = rest[:i]
	}
	path, query, _ := strings.Cut(rest[len(authority):], "?")
	switch {
	case strings.Contains(rest, "#"):
		err = errors.New("it holds a #")
	case authority != "" && strings.Contains(path, "@"), strings.Contains(authority, ":") && strayAt(query):
		err = errors.New("an @ comes after a / or ?, so it is unclear where the host begins")
	default:
		err = p.readAuthority(authority, true)
	}
	if err == nil {
		p.Path, err = unescape("path", path)
	}
	if err == nil {
		p.Query, err = parseQuery(query)
	}
	return p, encodeHint, err
}

func validScheme(scheme string) bool {
	return scheme != "" && scheme[0] >= 'a' && scheme[0] <= 'z' && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") == ""
}

// strayAt reports an @ anywhere but in a parameter that holds a path or URI.
func strayAt(query string) bool {
	holders := []string{"keyfile", "knownhosts", "known_hosts", "socket", "name", "pkipath", "command", "netcat", "authfile"}
	return slices.ContainsFunc(splitQuery(query), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.Contains(pair, "@") && !slices.Contains(holders, strings.ToLower(name))
	})
}

func (p *Parts) readAuthority(authority string, encoded bool) (err error) {
	if i := strings.LastIndexByte(authority, '@'); i >= 0 {
		p.User, p.Password, p.HasPassword = strings.Cut(authority[:i], ":")
		authority = authority[i+1:]
	}
	host, port, err := splitHostPort(authority)
	if err != nil {
		return err
	}
	if encoded {
		var userErr, passwordErr error
		p.User, userErr = unescape("user name", p.User)
		p.Password, passwordErr = unescape("password", p.Password)
		if strings.Contains(host, ":") && !isGuestAlias(host) {
			host = strings.Replace(host, "%25", "%", 1) // a zone, which people also write bare
		} else {
			host, err = unescape("host", host)
		}
		for _, err := range []error{userErr, passwordErr, err} {
			if err != nil {
				return err
			}
		}
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if p.Port = int(number); err != nil || number == 0 {
			return errors.New("the port is not a number from 1 to 65535")
		}
	}
	p.Host = host
	return CheckNames(p.User, p.Host)
}

// CheckNames refuses a user or host that is malformed, or could act as an option or as shell syntax.
func CheckNames(user, host string) error {
	if ip, err := netip.ParseAddr(host); err != nil && strings.Contains(host, ":") && !isGuestAlias(host) {
		return errors.New("the host holds a colon but is not an IPv6 address")
	} else if url.PathEscape(ip.Zone()) != ip.Zone() {
		return errors.New("the zone of the IPv6 address holds a character that is not allowed")
	}
	if err := CheckAlias(host); err != nil {
		return err
	}
	return shell.CheckUser(user)
}

func splitHostPort(text string) (host, port string, err error) {
	if inside, bracketed := strings.CutPrefix(text, "["); bracketed {
		host, after, closed := strings.Cut(inside, "]")
		port, hasPort := strings.CutPrefix(after, ":")
		if !closed || host == "" || after != "" && !hasPort {
			return "", "", errors.New("the brackets around the host are malformed")
		}
		return host, port, nil
	}
	if isGuestAlias(text) {
		return text, "", nil
	}
	if strings.Count(text, ":") > 1 {
		return text, "", nil // an IPv6 address, which takes a port only in brackets
	}
	host, port, _ = strings.Cut(text, ":")
	return host, port, nil
}

func unescape(what, text string) (string, error) {
	decoded, err := url.PathUnescape(text)
	if err != nil {
		return "", fmt.Errorf("the %s holds a %% that two hex digits do not follow", what)
	}
	return decoded, nil
}
