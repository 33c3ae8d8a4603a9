//go:build !linux

package link

import "net"

// tune does nothing: the options that it sets are Linux's.
func tune(net.Conn) (quickAck func()) { return nil }
