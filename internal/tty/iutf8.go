//go:build linux || darwin

package tty

import "golang.org/x/sys/unix"

const utf8Input = unix.IUTF8
