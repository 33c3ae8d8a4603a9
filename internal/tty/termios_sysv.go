//go:build linux || solaris || aix

package tty

import "golang.org/x/sys/unix"

const (
	getTermios         = unix.TCGETS
	setTermios         = unix.TCSETS
	flushAndSetTermios = unix.TCSETSF

	disabledKey = 0 // _POSIX_VDISABLE
)
