package stream

import (
	"net"
	"net/netip"
)

// Addr returns the address in the standard library's own type where one can hold it. A name stays a name.
func Addr(network, address string) net.Addr {
	if network == "unix" {
		return &net.UnixAddr{Net: network, Name: address}
	}
	if ip, err := netip.ParseAddrPort(address); err == nil && network == "tcp" {
		return net.TCPAddrFromAddrPort(ip)
	}
	return namedAddr{network, address}
}

type namedAddr struct{ network, address string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.address }
