package link

import (
	"cmp"
	"encoding/binary"
	"maps"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/tty"
)

// A terminalRequest asks the server for a terminal like the local one.
type terminalRequest struct {
	kind  string
	size  tty.Size
	modes ssh.TerminalModes
}

// newTerminalRequest takes nil for an end that is not a terminal.
func newTerminalRequest(keyboard, screen *os.File) *terminalRequest {
	return &terminalRequest{kind: cmp.Or(os.Getenv("TERM"), "xterm"), size: tty.SizeOf(keyboard, screen), modes: tty.ModesOf(keyboard)}
}

func (r *terminalRequest) payload() []byte {
	var modes []byte
	for _, opcode := range slices.Sorted(maps.Keys(r.modes)) {
		modes = binary.BigEndian.AppendUint32(append(modes, opcode), r.modes[opcode])
	}
	const endOfModes = 0
	return ssh.Marshal(struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        []byte
	}{Term: r.kind, Columns: uint32(r.size.Columns), Rows: uint32(r.size.Rows), Modes: append(modes, endOfModes)})
}

func (s *session) resize(size tty.Size) {
	_, _ = s.SendRequest("window-change", false, ssh.Marshal(struct{ Columns, Rows, Width, Height uint32 }{
		Columns: uint32(size.Columns), Rows: uint32(size.Rows),
	}))
}

// terminalOf returns the terminal that a reader or writer is, or nil.
func terminalOf[T comparable](end T) *os.File {
	if f, ok := any(end).(*os.File); ok && f != nil && tty.IsTerminal(f) {
		return f
	}
	return nil
}
