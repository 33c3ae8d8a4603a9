package tty

import (
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(descriptor(f))) }

// MakeRaw passes every key typed at f on unchanged, and has the screen obey escape codes, until restore is called.
func MakeRaw(f *os.File) (restore func(), err error) {
	fd := int(descriptor(f))
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	// Whoever made it raw will restore it, and may do so first.
	if now, err := term.GetState(fd); err == nil && *now == *before {
		return func() {}, nil
	}
	restoreScreen := makeScreenRaw()
	return func() {
		restoreScreen()
		_ = term.Restore(fd, before)
	}, nil
}

// Size is a window's size in characters.
type Size struct{ Columns, Rows int }

// SizeOf returns the size of the first terminal that has one, or 80 by 24.
func SizeOf(terminals ...*os.File) Size {
	for _, f := range terminals {
		if columns, rows, err := term.GetSize(int(descriptor(f))); err == nil && columns > 0 {
			return Size{columns, rows}
		}
	}
	return Size{80, 24}
}

// FollowSize calls changed with each size that follows last, until stop is closed.
func FollowSize(stop <-chan struct{}, last Size, changed func(Size), terminals ...*os.File) {
	resized, unwatch := watchResize()
	defer unwatch()
	for {
		if size := SizeOf(terminals...); size != last {
			last = size
			changed(size)
		}
		select {
		case <-resized:
		case <-stop:
			return
		}
	}
}
