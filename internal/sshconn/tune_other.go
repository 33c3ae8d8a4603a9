//go:build !linux

package sshconn

import "net"

// tune does nothing: the options that it sets are Linux's.
func tune(net.Conn) (quickAck func()) { return nil }
