package transfer

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// modeBits are the bits of a mode that chmod sets.
const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// An entry describes a file, folder or link.
type entry struct {
	name     string // from readDir, the name in its folder; in a tree, the path below the root, which is ""
	mode     fs.FileMode
	size     int64
	modified time.Time
}

func entryOf(info fs.FileInfo) entry {
	return entry{name: info.Name(), mode: info.Mode(), size: info.Size(), modified: info.ModTime()}
}

func (e entry) isLink() bool { return e.mode&fs.ModeSymlink != 0 }

// A fileSystem is the local disk, or the server's as one session reaches it.
// Its methods may be called concurrently, and those that wait for the server fail once the session has ended.
type fileSystem interface {
	stat(name string) (entry, error)
	lstat(name string) (entry, error)
	readDir(ctx context.Context, name string) ([]entry, error)
	readlink(name string) (string, error)
	isWindows() (bool, error)

	open(name string, how access) (handle, error)
	mkdir(name string) error // with the mode 0700
	symlink(target, name string) error
	// setAttributes leaves the modification time alone if it is zero.
	setAttributes(name string, mode fs.FileMode, modified time.Time) error
	// rename replaces anything but a folder. again says that an earlier call may have done all or part of that.
	rename(from, to string, again bool) error
	remove(name string) error
}

// An access is what a file is opened for.
type access int

const (
	reading  access = iota
	creating        // a file that must not exist, with the mode 0600
	writing         // a file that exists
)

// A handle is an open file. Offsets are multiples of blockSize.
type handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// withoutEOF returns nil for the plain end of a file.
func withoutEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // by io.Reader's contract, an error that wraps it is a failure
		return nil
	}
	return err
}
