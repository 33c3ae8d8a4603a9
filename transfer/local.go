package transfer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// localDisk is the fileSystem of this machine.
type localDisk struct{}

func newLocalSide() *side {
	// A call that waits for the disk takes a thread, so only a few run at once.
	const mostCalls, mostFiles = 8, 16
	s := newSide("local")
	s.turns = make(chan struct{}, mostCalls)
	s.sessions = []*session{{fileSystem: localDisk{}, mostFiles: mostFiles}}
	s.isWindows = localDisk{}.isWindows
	return s
}

func (localDisk) stat(name string) (entry, error)  { return describe(os.Stat(name)) }
func (localDisk) lstat(name string) (entry, error) { return describe(os.Lstat(name)) }

func describe(info fs.FileInfo, err error) (entry, error) {
	if err != nil {
		return entry{}, err
	}
	return entryOf(info), nil
}

func (d localDisk) readDir(ctx context.Context, name string) ([]entry, error) {
	listed, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(listed))
	for i, item := range listed {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// What a listing says of a file can be out of date on Windows.
		if entries[i], err = d.lstat(join(name, item.Name())); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (localDisk) readlink(name string) (string, error) {
	target, err := os.Readlink(name)
	return slashed(target, runtime.GOOS == "windows"), err
}

func (localDisk) isWindows() (bool, error) { return runtime.GOOS == "windows", nil }

func (localDisk) open(name string, how access) (handle, error) {
	file, err := os.OpenFile(name, how.flags(), 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (a access) flags() int {
	switch a {
	case creating:
		return os.O_WRONLY | os.O_CREATE | os.O_EXCL
	case writing:
		return os.O_WRONLY
	default:
		return os.O_RDONLY
	}
}

func (localDisk) mkdir(name string) error           { return os.Mkdir(name, 0o700) }
func (localDisk) symlink(target, name string) error { return os.Symlink(target, name) }
func (localDisk) remove(name string) error          { return os.Remove(name) }

func (d localDisk) rename(from, to string, _ bool) error {
	err := os.Rename(from, to)
	if runtime.GOOS != "windows" || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Windows does not replace a file that is read-only, as an earlier download may have left it.
	present, lstatErr := d.lstat(to)
	if lstatErr != nil || !present.mode.IsRegular() || os.Chmod(to, 0o600) != nil {
		return err
	}
	if err = os.Rename(from, to); err != nil {
		_ = os.Chmod(to, present.mode)
	}
	return err
}

func (localDisk) setAttributes(name string, mode fs.FileMode, modified time.Time) error {
	if !modified.IsZero() {
		if err := os.Chtimes(name, time.Time{}, modified); err != nil {
			return err
		}
	}
	return os.Chmod(name, mode)
}
