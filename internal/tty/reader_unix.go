//go:build unix

package tty

import (
	"io"
	"io/fs"
	"os"

	"github.com/muesli/cancelreader"
)

func newCanceller(f *os.File) (canceller, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 && !IsTerminal(f) {
		// A file or /dev/null cannot be polled, and never keeps a reader waiting.
		return cancelreader.NewReader(struct{ io.Reader }{f})
	}
	return cancelreader.NewReader(unchangedFile{f})
}

type unchangedFile struct{ *os.File }

func (f unchangedFile) Fd() uintptr { return descriptor(f.File) }
