package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// An interruption is the cause of a context that a signal ended.
type interruption struct{ signal os.Signal }

func (interruption) Error() string { return "interrupted" }

// watchSignals returns a context that ends at the first signal to stop, and a channel that gets them all.
func watchSignals() (context.Context, <-chan os.Signal) {
	stopping := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		stopping = append(stopping, syscall.SIGHUP)
	}
	first, all := make(chan os.Signal, 1), make(chan os.Signal, 8)
	signal.Notify(first, stopping...)
	signal.Notify(all, stopping...)
	// A closed stdout must be an error, not a death that leaves the terminal raw.
	// Ignoring the signal would do that too, but children would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { cancel(interruption{<-first}) }()
	return ctx, all
}

// signalStatus is the status that a shell gives a program ended by s.
func signalStatus(s os.Signal) int {
	number, _ := s.(syscall.Signal)
	return 128 + int(number)
}
