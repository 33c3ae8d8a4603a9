package tty

import (
	"os"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"golang.org/x/sys/windows"
)

// handleReader uses CancelIoEx, since cancelreader serves only the console here, and changes its mode.
type handleReader struct {
	file               *os.File
	reading, cancelled atomic.Bool

	typed keyDecoder
}

func newCanceller(f *os.File) (canceller, error) { return &handleReader{file: f}, nil }

func (r *handleReader) Read(p []byte) (int, error) {
	r.reading.Store(true)
	defer r.reading.Store(false)
	if r.cancelled.Load() {
		return 0, os.ErrClosed
	}
	if len(r.typed.text) == 0 {
		if !r.isRawConsole() {
			return r.file.Read(p)
		}
		// Package os would take Ctrl-Z for the end of the input.
		var units [256]uint16
		var n uint32
		if err := windows.ReadConsole(windows.Handle(descriptor(r.file)), &units[0], uint32(len(units)), &n, nil); err != nil {
			return 0, &os.PathError{Op: "read", Path: r.file.Name(), Err: err}
		}
		r.typed.add(units[:n])
	}
	return r.typed.take(p), nil
}

func (r *handleReader) isRawConsole() bool {
	var mode uint32
	err := windows.GetConsoleMode(windows.Handle(descriptor(r.file)), &mode)
	return err == nil && mode&windows.ENABLE_LINE_INPUT == 0
}

// Cancel repeats itself, since a Read may be just about to enter the system call.
func (r *handleReader) Cancel() bool {
	r.cancelled.Store(true)
	for r.reading.Load() {
		_ = windows.CancelIoEx(windows.Handle(descriptor(r.file)), nil)
		time.Sleep(time.Millisecond)
	}
	return true
}

func (r *handleReader) Close() error { return nil }

// A keyDecoder turns a console's UTF-16 into UTF-8.
type keyDecoder struct {
	text []byte
	half []uint16 // the first of a surrogate pair, which may come in a read of its own
}

func (d *keyDecoder) add(units []uint16) {
	units, d.half = append(d.half, units...), nil
	if last := len(units) - 1; last >= 0 && 0xd800 <= units[last] && units[last] < 0xdc00 {
		units, d.half = units[:last], units[last:]
	}
	d.text = append(d.text, string(utf16.Decode(units))...)
}

func (d *keyDecoder) take(p []byte) int {
	n := copy(p, d.text)
	d.text = d.text[n:]
	return n
}
