package link

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sshdial/sshdial/internal/stream"
)

// A target is an address as the server will see it.
type target struct {
	network string // tcp or unix
	host    string // or a socket's path
	port    int
}

// parseTarget reads an address as net.Dial does. No host means the server itself.
func parseTarget(network, addr string) (target, error) {
	if strings.ContainsRune(addr, 0) {
		return target{}, errors.New("the address holds a NUL byte")
	}
	switch network {
	case "unix":
		// sshd would end the whole connection over a path that does not fit a packet.
		if addr == "" || len(addr) > 4096 {
			return target{}, errors.New("the socket path is empty, or past the limit of 4096 bytes")
		}
		return target{network: network, host: addr}, nil
	case "tcp", "tcp4", "tcp6":
	default:
		return target{}, fmt.Errorf("%w: SSH carries tcp, tcp4, tcp6 and unix", net.UnknownNetworkError(network))
	}
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return target{}, err
	}
	port, err := net.LookupPort("tcp", service)
	if err != nil {
		return target{}, fmt.Errorf("address %s: %q is not a port", addr, service)
	}
	if ip, err := netip.ParseAddr(host); err == nil && network != "tcp" && ip.Unmap().Is4() != (network == "tcp4") {
		return target{}, &net.AddrError{Err: "not an address of " + network, Addr: addr}
	}
	// sshd ends the whole connection over a name that it cannot hold.
	if len(host) > 255 {
		return target{}, errors.New("the host name is past the limit of 255 bytes")
	}
	if host == "" {
		host = map[string]string{"tcp": "localhost", "tcp4": "127.0.0.1", "tcp6": "::1"}[network]
	}
	return target{network: "tcp", host: host, port: port}, nil
}

// SplitAddress tells the network of a forward's address: a path holds a slash or ends in .sock,
// and a port, an IP address, localhost or * may stand alone.
func SplitAddress(address string) (network, addr string) {
	switch {
	case strings.ContainsAny(address, `/\`), strings.HasSuffix(address, ".sock"):
		return "unix", address
	case strings.Trim(address, "0123456789") == "":
		return "tcp", ":" + address
	}
	host := strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
	if _, err := netip.ParseAddr(host); err == nil || address == "*" || address == "localhost" {
		return "tcp", net.JoinHostPort(host, "0")
	}
	return "tcp", address
}

// CheckTarget reports an address that no dial could reach.
func CheckTarget(network, addr string) error {
	to, err := parseTarget(network, addr)
	if err == nil && to.network == "tcp" && to.port == 0 {
		err = fmt.Errorf("the target %q has no port", addr)
	}
	return err
}

func (t target) String() string {
	if t.network == "unix" {
		return t.host
	}
	return net.JoinHostPort(t.host, strconv.Itoa(t.port))
}

func (t target) addr() net.Addr { return stream.Addr(t.network, t.String()) }

// unnamed is the address of a channel's near end, which has none of its own.
func (t target) unnamed() net.Addr {
	if t.network == "unix" {
		return &net.UnixAddr{Net: t.network}
	}
	return &net.TCPAddr{IP: net.IPv4zero}
}
