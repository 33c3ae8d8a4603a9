//go:build unix && !aix

package tty

import (
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// ModesOf returns a terminal's keys and line settings, as RFC 4254 numbers them. It returns none for nil, or for a
// terminal without line editing or signals: those are the modes of another command or a prompt, not the person's.
func ModesOf(f *os.File) ssh.TerminalModes {
	if f == nil {
		return nil
	}
	state, err := unix.IoctlGetTermios(int(descriptor(f)), getTermios)
	if err != nil || state.Lflag&unix.ICANON == 0 || state.Lflag&unix.ISIG == 0 {
		return nil
	}
	modes := ssh.TerminalModes{}
	for opcode, index := range map[uint8]int{
		ssh.VINTR: unix.VINTR, ssh.VQUIT: unix.VQUIT, ssh.VERASE: unix.VERASE, ssh.VKILL: unix.VKILL, ssh.VEOF: unix.VEOF,
		ssh.VEOL: unix.VEOL, ssh.VEOL2: unix.VEOL2, ssh.VSTART: unix.VSTART, ssh.VSTOP: unix.VSTOP, ssh.VSUSP: unix.VSUSP,
		ssh.VREPRINT: unix.VREPRINT, ssh.VWERASE: unix.VWERASE, ssh.VLNEXT: unix.VLNEXT, ssh.VDISCARD: unix.VDISCARD,
	} {
		const noKey = 255
		if modes[opcode] = uint32(state.Cc[index]); modes[opcode] == disabledKey {
			modes[opcode] = noKey
		}
	}
	addFlags(modes, uint64(state.Iflag), map[uint8]uint64{
		ssh.ISTRIP: unix.ISTRIP, ssh.INLCR: unix.INLCR, ssh.IGNCR: unix.IGNCR, ssh.ICRNL: unix.ICRNL,
		ssh.IXON: unix.IXON, ssh.IXANY: unix.IXANY, ssh.IXOFF: unix.IXOFF, ssh.IMAXBEL: unix.IMAXBEL, ssh.IUTF8: utf8Input,
	})
	addFlags(modes, uint64(state.Lflag), map[uint8]uint64{
		ssh.ISIG: unix.ISIG, ssh.ICANON: unix.ICANON, ssh.IEXTEN: unix.IEXTEN, ssh.NOFLSH: unix.NOFLSH, ssh.TOSTOP: unix.TOSTOP,
		ssh.ECHO: unix.ECHO, ssh.ECHOE: unix.ECHOE, ssh.ECHOK: unix.ECHOK, ssh.ECHONL: unix.ECHONL,
		ssh.ECHOCTL: unix.ECHOCTL, ssh.ECHOKE: unix.ECHOKE,
	})
	addFlags(modes, uint64(state.Oflag), map[uint8]uint64{
		ssh.OPOST: unix.OPOST, ssh.ONLCR: unix.ONLCR, ssh.OCRNL: unix.OCRNL, ssh.ONOCR: unix.ONOCR, ssh.ONLRET: unix.ONLRET,
	})
	return modes
}

// addFlags skips a bit of 0, which this system does not have.
func addFlags(modes ssh.TerminalModes, flags uint64, bits map[uint8]uint64) {
	for opcode, bit := range bits {
		if bit != 0 {
			modes[opcode] = uint32(min(flags&bit, 1))
		}
	}
}
