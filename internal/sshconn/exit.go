package sshconn

import (
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// exit is how a channel's command ended, once the server has said.
type exit struct {
	known chan struct{} // closed once result is set, or never will be; only channel.watch closes it

	mu     sync.Mutex // guards result
	result *fault.ExitError
}

func (e *exit) note(request *ssh.Request) {
	var (
		status struct{ Status uint32 }
		signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		result *fault.ExitError
	)
	switch {
	case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil:
		result = &fault.ExitError{Status: int(status.Status)}
	case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil:
		result = &fault.ExitError{Status: signalStatus(signal.Name), Signal: fault.Escape(fault.Clip(signal.Name, 40))}
	default:
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.result = result
	e.endWait()
}

// endWait ends the wait for a status.
func (e *exit) endWait() {
	if !await.IsClosed(e.known) {
		close(e.known)
	}
}

func (e *exit) get() (fault.ExitError, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.result == nil {
		return fault.ExitError{Status: -1}, false
	}
	return *e.result, true
}

// signalStatus is a shell's status for the signals whose numbers are the same on every system.
func signalStatus(name string) int {
	numbers := map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "ILL": 4, "ABRT": 6, "FPE": 8, "KILL": 9, "SEGV": 11, "PIPE": 13, "ALRM": 14, "TERM": 15}
	if number, known := numbers[name]; known {
		return 128 + number
	}
	return -1
}
