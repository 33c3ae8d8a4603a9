//go:build unix

package tty

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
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

// Read takes only what is there, under the file's own lock. Input wakes every Reader of the file,
// and one that came second would else wait for more, beyond the reach of Cancel.
func (f unchangedFile) Read(p []byte) (n int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	lockErr := raw.Read(func(fd uintptr) bool {
		var ready int
		if ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); err != nil || ready == 0 {
			return true
		}
		if n, err = unix.Read(int(fd), p); n == 0 && err == nil {
			err = io.EOF
		}
		return true
	})
	if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
		err = nil
	}
	return max(n, 0), cmp.Or(lockErr, err)
}
