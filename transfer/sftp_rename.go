package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// rename also clears away the old file, if a call that got no answer had put it aside.
func (d sftpDisk) rename(from, to string, again bool) error {
	aside := from + ".old"
	err := d.replace(from, to, aside, again)
	if err == nil && !again {
		return nil
	}
	present, lstatErr := d.lstat(to)
	switch {
	case lstatErr != nil:
		return cmp.Or(err, lstatErr)
	case present.mode.IsDir():
		return syscall.EISDIR // for which SFTP has no code
	case again && (err == nil || errors.Is(err, fs.ErrNotExist)):
		return cmp.Or(d.removeAside(aside), err)
	}
	return err
}

// replace gives from the name to, in one step if the server can.
func (d sftpDisk) replace(from, to, aside string, again bool) error {
	if again {
		if _, err := d.lstat(from); err != nil {
			return err
		}
	}
	if d.has("posix-rename@openssh.com") {
		// A server may offer it and yet forbid it.
		err := d.explain(d.client.PosixRename(from, to))
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	err := d.explain(d.client.Rename(from, to))
	if err == nil {
		return nil
	}
	// A plain rename replaces nothing. The old file steps aside, and comes back if the new one cannot take its place.
	if present, lstatErr := d.lstat(to); lstatErr != nil || present.mode.IsDir() {
		return err
	}
	if err := d.client.Rename(to, aside); err != nil {
		return d.explain(err)
	}
	if err := d.client.Rename(from, to); err != nil {
		if d.client.Rename(aside, to) != nil {
			return fmt.Errorf("%w, and the old file is left as %s", d.explain(err), aside)
		}
		return d.explain(err)
	}
	return d.removeAside(aside)
}

func (d sftpDisk) removeAside(aside string) error {
	if err := d.remove(aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it was replaced, but the old file is left as %s: %w", aside, err)
	}
	return nil
}
