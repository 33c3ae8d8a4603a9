//go:build !linux

package tcp

import (
	"net"
	"time"
)

// limitUnacknowledged leaves the limit to the system.
func limitUnacknowledged(*net.TCPConn, time.Duration) {}
