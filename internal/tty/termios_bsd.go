//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package tty

import "golang.org/x/sys/unix"

const (
	getTermios         = unix.TIOCGETA
	setTermios         = unix.TIOCSETA
	flushAndSetTermios = unix.TIOCSETAF

	disabledKey = 0xff // _POSIX_VDISABLE
)
