package sshconfig

import (
	"os"
	"runtime"
	"strings"
)

// DefaultAgent returns the agent to use when nothing names one: SSH_AUTH_SOCK, else the Windows pipe, else "".
func DefaultAgent() string {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" && runtime.GOOS == "windows" {
		return `\\.\pipe\openssh-ssh-agent`
	}
	return socket
}

// agentVariable reads the form $NAME.
func agentVariable(word string) (name string, ok bool) {
	name, ok = strings.CutPrefix(word, "$")
	return name, ok && !strings.HasPrefix(name, "{")
}

// findAgent turns an expanded IdentityAgent or ForwardAgent into a socket.
func findAgent(word string) string {
	if name, ok := agentVariable(word); ok {
		return os.Getenv(name)
	}
	switch word {
	case "none":
		return ""
	case "SSH_AUTH_SOCK":
		return DefaultAgent()
	}
	return word
}
