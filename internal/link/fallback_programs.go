package link

import (
	"fmt"
	"strings"

	"github.com/sshdial/sshdial/internal/shell"
)

// What the remote script says on standard error.
const (
	saidPrefix       = "sshdial: "
	saidProcess      = saidPrefix + "process "
	saidNoProgram    = saidPrefix + "not installed"
	saidSocketIsOpen = saidPrefix + "connecting to a socket"
	saidWillAnnounce = saidPrefix + "connecting to a port"
)

// A RelayProgram joins its standard input and output to an address on the server.
type RelayProgram struct {
	name string
	// script runs the program in the shell's place, or falls through if it is unfit.
	script func(target) string
}

// Socat is socat. It says when it has connected, and when the target has closed, which nc does not.
func Socat() RelayProgram {
	return RelayProgram{"socat", func(to target) string {
		address := "UNIX-CONNECT:" + socatEscape(to.host)
		if to.network == "tcp" {
			address = "TCP:" + to.String()
		}
		// By default it would cut off a reply that comes half a second after a half-close.
		return "exec socat -d -d -t 86400 - " + shell.Quote(address)
	}}
}

// socatEscape keeps a path from being read as socat's own syntax.
func socatEscape(path string) string {
	var out strings.Builder
	for _, b := range []byte(path) {
		if strings.IndexByte(`\"'()[]{},:! `, b) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(b)
	}
	return out.String()
}

// Netcat is a program that takes nc's options.
func Netcat(program string) RelayProgram {
	return RelayProgram{program, func(to target) string {
		nc := shell.Quote(program)
		// Without -N, or -q 0 in older ones, it would outlive its input. On macOS -N means something else.
		script := fmt.Sprintf(`h=$(%s -h 2>&1 </dev/null); o=; case $h in *"-N"*Shutdown*) o=-N;; *"-q"*) o=-q0;; esac; `, nc)
		if to.network == "tcp" {
			return script + fmt.Sprintf(`if [ "$o" = -N ]; then echo %s >&2; fi; exec %s -v $o %s %d`, saidWillAnnounce, nc, shell.Quote(to.host), to.port)
		}
		path := shell.Quote(to.host)
		run := fmt.Sprintf("if [ -S %s ] && [ -w %[1]s ]; then echo %s >&2; fi; exec %s $o -U %[1]s", path, saidSocketIsOpen, nc)
		if program != "nc" {
			return script + run
		}
		// The traditional and the BusyBox nc know no Unix sockets.
		return script + fmt.Sprintf(`case $h in *"-U"*) %s;; esac`, run)
	}}
}

// NetcatScript joins its input and output to a socket through nc, or falls through if that is missing or unfit.
func NetcatScript(program, path string) string {
	return relayScript(target{network: "unix", host: path}, []RelayProgram{Netcat(program)})
}

func relayLine(to target, programs []RelayProgram) string {
	return shell.Script("echo " + saidProcess + "$$ >&2; " + relayScript(to, programs) + "echo " + saidNoProgram + " >&2; exit 127")
}

func relayScript(to target, programs []RelayProgram) string {
	if to.network == "unix" && !strings.HasPrefix(to.host, "/") {
		to.host = "./" + to.host // never an option
	}
	var script strings.Builder
	for _, program := range programs {
		fmt.Fprintf(&script, "if command -v %s >/dev/null 2>&1; then %s; fi; ", shell.Quote(program.name), program.script(to))
	}
	return script.String()
}
