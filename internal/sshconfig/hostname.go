package sshconfig

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// resolver is the part of net.Resolver that canonicalisation needs.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupCNAME(ctx context.Context, host string) (string, error)
}

// resolveHostName fixes the name to connect to. The final pass cannot change it, or how it was found.
func (e *evaluator) resolveHostName(ctx context.Context) error {
	host, err := e.hostNameSoFar()
	if err != nil {
		return err
	}
	for _, name := range []string{"CanonicalizeHostname", "CanonicalizeMaxDots", "CanonicalizeFallbackLocal"} {
		e.setIfUnset(name, Origin{}, e.words(name)...)
	}
	addr, numeric := parseAddress(host)
	family := e.text("AddressFamily")
	switch {
	case numeric && (family == "any" || addr.Is4() == (family == "inet")):
		if !strings.EqualFold(host, addr.String()) {
			host = addr.String()
		}
	case strings.ContainsAny(host, "%:") || strings.Trim(host, "0123456789.") == "":
		// Meant as an address, so no domain is added.
	default:
		host, err = e.canonicalize(ctx, lower(host))
		if ctx.Err() != nil { // a lookup that was cut short is no answer
			return errorAt(Origin{}, "finding the host name", context.Cause(ctx))
		}
		if err != nil {
			return err
		}
	}
	e.host = host
	e.first["HostName"] = value{[]string{host}, e.origin("HostName")}
	return nil
}

// parseAddress also takes the short, octal and hexadecimal forms of IPv4 that ssh does, such as 127.1.
func parseAddress(host string) (netip.Addr, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr, true
	}
	parts := strings.Split(lower(host), ".")
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var octets [4]byte
	for i, part := range parts {
		last := i
		if i == len(parts)-1 {
			last = 3 // the final part fills all that is left
		}
		n, err := strconv.ParseUint(part, 0, 8*(last-i+1))
		if err != nil || strings.ContainsAny(part, "_o") || strings.HasPrefix(part, "0b") {
			return netip.Addr{}, false
		}
		for ; last >= i; last, n = last-1, n>>8 {
			octets[last] = byte(n & 0xff)
		}
	}
	return netip.AddrFrom4(octets), true
}

func (e *evaluator) canonicalize(ctx context.Context, host string) (string, error) {
	mode := e.text("CanonicalizeHostname")
	proxied := e.unlessNone("ProxyJump") != "" || e.unlessNone("ProxyCommand") != ""
	if mode == "false" || proxied && mode != "always" {
		return host, nil
	}
	var candidates []string
	switch {
	case strings.HasSuffix(host, "."):
		candidates = []string{host}
	case strings.Count(host, ".") > e.number("CanonicalizeMaxDots"):
		return e.followCNAME(ctx, host, host), nil
	default:
		for _, domain := range e.wordsUnlessNone("CanonicalDomains") {
			candidates = append(candidates, host+"."+domain+".")
		}
	}
	network := map[string]string{"any": "ip", "inet": "ip4", "inet6": "ip6"}[e.text("AddressFamily")]
	for _, name := range candidates {
		if _, err := e.resolver.LookupNetIP(ctx, network, name); err == nil {
			e.log.DebugContext(ctx, "found the canonical host name", "host", host, "name", name)
			return e.followCNAME(ctx, strings.TrimSuffix(name, "."), name), nil
		}
	}
	if !e.flag("CanonicalizeFallbackLocal") {
		return "", hintAt(e.origin("CanonicalizeFallbackLocal"), "CanonicalizeFallbackLocal",
			fmt.Errorf("%s was not found in any of CanonicalDomains", host), "check the name, or give it in full")
	}
	return e.followCNAME(ctx, host, host), nil
}

// followCNAME returns what lookup is an alias of, if a rule lets host become that; else host.
func (e *evaluator) followCNAME(ctx context.Context, host, lookup string) string {
	rules := e.wordsUnlessNone("CanonicalizePermittedCNAMEs")
	if len(rules) == 0 {
		return host
	}
	target, err := e.resolver.LookupCNAME(ctx, lookup)
	target = strings.TrimSuffix(target, ".")
	if err != nil || checkNames("", target) != nil || strings.Contains(target, "/") {
		return host
	}
	for _, rule := range rules {
		if sources, targets, _ := strings.Cut(rule, ":"); matchFolded(sources, host) && matchFolded(targets, target) {
			e.log.DebugContext(ctx, "following a permitted CNAME", "host", host, "name", target)
			return target
		}
	}
	return host
}
