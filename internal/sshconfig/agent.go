package sshconfig

import (
	"os"
	"strings"
)

// DefaultAgent returns the agent to use when nothing names one: SSH_AUTH_SOCK, else Windows' service if it runs, else "".
func DefaultAgent() string {
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		return socket
	}
	return systemAgent()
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
