//go:build !unix || aix

package tty

import (
	"os"

	"golang.org/x/crypto/ssh"
)

// ModesOf returns no modes, which leaves the server's defaults.
func ModesOf(*os.File) ssh.TerminalModes { return nil }
