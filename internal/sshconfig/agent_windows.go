package sshconfig

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemAgent returns the pipe of Windows' ssh-agent service, or "" while that is not running, as by default it is not.
func systemAgent() string {
	const pipe = `\\.\pipe\openssh-ssh-agent`
	if !pipeExists(pipe) {
		return ""
	}
	return pipe
}

// pipeExists does not use os.Stat, which would connect to the pipe.
func pipeExists(path string) bool {
	const milliseconds = 1
	wait := windows.NewLazySystemDLL("kernel32.dll").NewProc("WaitNamedPipeW")
	ready, _, err := wait.Call(uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(path))), milliseconds)
	return ready != 0 || !errors.Is(err, windows.ERROR_FILE_NOT_FOUND)
}
