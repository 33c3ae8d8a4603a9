//go:build unix

package sshconfig

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/sshdial/sshdial/internal/shell"
)

// guardsSystemFile is false, as for ssh: only root can make a file in /etc.
const guardsSystemFile = false

// checkOwnerAndMode refuses a file that someone else can change, since it can name commands to run.
func checkOwnerAndMode(path string, info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 && int(stat.Uid) != os.Getuid() {
		return configError(fmt.Errorf("bad owner on %s: it belongs to user %d", path, stat.Uid), "make it yours or root's")
	}
	if mode := info.Mode().Perm(); mode&0o022 != 0 {
		return configError(fmt.Errorf("bad permissions on %s: mode %04o lets others write to it", path, mode), "run chmod go-w "+shell.Quote(path))
	}
	return nil
}
