//go:build unix

package tty

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

func openTerminal() (in, out *os.File, err error) {
	in, err = os.OpenFile("/dev/tty", os.O_RDWR, 0)
	return in, in, err
}

// questionMode has the terminal edit one line. While echo is off, Ctrl-C ends that line in place of raising
// a signal, which would kill a program that has no handler. restore can drop what is half typed.
func questionMode(in *os.File, q question) (restore func(dropInput bool), err error) {
	fd := int(descriptor(in))
	before, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return nil, err
	}
	mode := *before
	mode.Iflag |= unix.ICRNL
	mode.Oflag |= unix.OPOST
	mode.Lflag |= unix.ICANON | unix.ECHO
	if !q.echo {
		mode.Lflag &^= unix.ECHO | unix.ECHONL | unix.ISIG
	}
	if mode.Lflag&unix.ISIG == 0 { // as it also is in raw mode
		mode.Cc[unix.VEOL] = ctrlC
	}
	if err := setMode(fd, &mode, !q.repeated); err != nil {
		return nil, err
	}
	return func(dropInput bool) { _ = setMode(fd, before, dropInput) }, nil
}

func setMode(fd int, mode *unix.Termios, dropInput bool) error {
	if dropInput {
		return unix.IoctlSetTermios(fd, flushAndSetTermios, mode)
	}
	return unix.IoctlSetTermios(fd, setTermios, mode)
}

// makeScreenRaw has nothing to do: keyboard and screen are one device, with one set of modes.
func makeScreenRaw() (restore func()) { return func() {} }

// raiseInterrupt signals the process group, as the terminal would have.
func raiseInterrupt() { _ = unix.Kill(0, unix.SIGINT) }

// watchResize returns a channel that gets a value when the window may have changed size.
func watchResize() (resized <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH)
	return signals, func() { signal.Stop(signals) }
}
