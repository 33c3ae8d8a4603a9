package tty

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

func openTerminal() (in, out *os.File, err error) {
	if in, err = os.OpenFile("CONIN$", os.O_RDWR, 0); err != nil {
		return nil, nil, err
	}
	if out, err = os.OpenFile("CONOUT$", os.O_WRONLY, 0); err != nil {
		return nil, nil, errors.Join(err, in.Close())
	}
	return in, out, nil
}

// questionMode has the console edit one line. restore can drop what is half typed.
func questionMode(in *os.File, q question) (restore func(dropInput bool), err error) {
	console := windows.Handle(descriptor(in))
	var before uint32
	if err := windows.GetConsoleMode(console, &before); err != nil {
		return nil, err
	}
	mode := before | windows.ENABLE_LINE_INPUT | windows.ENABLE_PROCESSED_INPUT | windows.ENABLE_ECHO_INPUT
	if !q.echo {
		mode &^= windows.ENABLE_ECHO_INPUT
	}
	if err := windows.SetConsoleMode(console, mode); err != nil {
		return nil, err
	}
	if !q.repeated {
		_ = windows.FlushConsoleInputBuffer(console)
	}
	return func(dropInput bool) {
		if dropInput {
			_ = windows.FlushConsoleInputBuffer(console)
		}
		_ = windows.SetConsoleMode(console, before)
	}, nil
}

// makeScreenRaw has the console obey escape codes, which a classic one prints as text. A console too old for that stays as it is.
func makeScreenRaw() (restore func()) {
	out, err := os.OpenFile("CONOUT$", os.O_RDWR, 0)
	if err != nil {
		return func() {}
	}
	screen := windows.Handle(descriptor(out))
	var before uint32
	if err := windows.GetConsoleMode(screen, &before); err != nil {
		return func() { _ = out.Close() }
	}
	const raw = windows.ENABLE_PROCESSED_OUTPUT | windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING | windows.DISABLE_NEWLINE_AUTO_RETURN
	_ = windows.SetConsoleMode(screen, before|raw)
	return func() {
		_ = windows.SetConsoleMode(screen, before)
		_ = out.Close()
	}
}

// raiseInterrupt has nothing to do: the console raises Ctrl-C itself.
func raiseInterrupt() {}

// watchResize polls, since Windows has no signal for a change of size.
func watchResize() (resized <-chan time.Time, stop func()) {
	ticker := time.NewTicker(250 * time.Millisecond)
	return ticker.C, ticker.Stop
}
