//go:build !linux

package link

import "net"

// quickAcker returns nil: only Linux has TCP_QUICKACK.
func quickAcker(net.Conn) func() { return nil }
