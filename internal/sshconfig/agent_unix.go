//go:build unix

package sshconfig

// systemAgent is "": only SSH_AUTH_SOCK names an agent here.
func systemAgent() string { return "" }
