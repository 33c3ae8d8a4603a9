//go:build dragonfly || freebsd || netbsd || openbsd || solaris

package tty

const utf8Input = 0
