//go:build !linux

package sshconn

import (
	"net"
	"time"
)

// tune does nothing: the options that it sets are Linux's.
func tune(net.Conn) (quickAck func()) { return nil }

// limitUnacknowledged leaves the limit to the system.
func limitUnacknowledged(*net.TCPConn, time.Duration) {}
