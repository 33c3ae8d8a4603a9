package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"
)

const (
	// manyAtOnce is how many files or folders are under way together, since each waits for several round trips.
	manyAtOnce = 1024
	// listingsAtOnce stays within the open files that every session allows.
	listingsAtOnce = 32
	// maxEntries and maxListing, in bytes, bound the memory that a server can make a download take.
	maxEntries = 5_000_000
	maxListing = 256 << 20
)

var (
	errLongListing = errors.New("its listing is past the limit of 256 MiB")
	errSpecial     = errors.New("it is not a regular file, folder or link")
	errIsFolder    = errors.New("it is a folder; give the name that the file is to get")
	errIsShared    = errors.New("it is a folder that users share, and would take the source's mode; give the name that the copy is to get")
	errNotFolder   = errors.New("it exists and is not a folder")
)

// A tree is all that lies below the source folder.
type tree struct {
	levels       [][]entry // the folders by depth, from the root
	files, links []entry
	bytes        int64
	count        int
	special      string // the first entry that cannot be copied, such as a socket; else empty
}

// copyTree makes the folders first and the links last. Every name is a plain one in a folder that was seen
// to be no link, and a link never replaces a folder. That is what keeps all writes below the destination.
func (j *job) copyTree(ctx context.Context, root entry) error {
	t, err := j.scan(ctx, root)
	if err != nil {
		return err
	}
	j.meter.total = t.bytes
	for _, level := range t.levels {
		if err := forEach(ctx, level, manyAtOnce, j.makeFolder); err != nil {
			return err
		}
	}
	if err := forEach(ctx, t.files, manyAtOnce, j.copyFile); err != nil {
		return err
	}
	if err := forEach(ctx, t.links, manyAtOnce, j.copyLink); err != nil {
		return err
	}
	if err := j.finishFolders(ctx, slices.Concat(t.levels...)); err != nil {
		return err
	}
	if t.special != "" {
		return j.src.failed("read", join(j.from, t.special), fmt.Errorf("%w; all else was copied", errSpecial))
	}
	return nil
}

// scan lists the source, a level at a time.
func (j *job) scan(ctx context.Context, root entry) (*tree, error) {
	t := &tree{}
	for level := []entry{root}; len(level) > 0; {
		t.levels = append(t.levels, level)
		var mu sync.Mutex // guards t and next
		var next []entry
		err := forEach(ctx, level, listingsAtOnce, func(ctx context.Context, folder *entry) error {
			entries, err := j.list(ctx, folder.name)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if t.count += len(entries); t.count > maxEntries {
				return j.src.failed("read", j.from, fmt.Errorf("it is past the limit of %d files and folders", maxEntries))
			}
			next = append(next, t.add(entries)...)
			return nil
		})
		if err != nil {
			return nil, err
		}
		level = next
		// Sessions take three round trips to open, so a guess at what the next level holds is worth making.
		const filesInAFolder = 50
		if j.src == j.server.side || len(level) == 0 {
			j.server.expect(len(t.files)+filesInAFolder*len(level), t.bytes)
		}
	}
	return t, nil
}

// add files the entries, but for the folders, which it returns.
func (t *tree) add(entries []entry) (folders []entry) {
	for _, e := range entries {
		switch {
		case e.mode.IsDir():
			folders = append(folders, e)
		case e.mode.IsRegular():
			t.files, t.bytes = append(t.files, e), t.bytes+e.size
		case e.isLink():
			t.links = append(t.links, e)
		case t.special == "":
			t.special = e.name
		}
	}
	return folders
}

// list returns what a folder of the source holds, named by their paths below the root.
func (j *job) list(ctx context.Context, folder string) (entries []entry, err error) {
	path := join(j.from, folder)
	if len(folder) > maxPath {
		return nil, j.src.failed("read", j.from, fmt.Errorf("a path in it is past the limit of %d bytes", maxPath))
	}
	err = j.src.do(ctx, func(s *session, _ bool) (err error) {
		entries, err = s.readDir(ctx, path)
		return err
	})
	if err != nil {
		return nil, j.src.failed("read", path, err)
	}
	// Nearly all names suit every system, and then nobody need wait to hear which one the destination has.
	if _, err := checkNames(entries, true); err != nil {
		windows, err := j.dst.isWindows()
		if err != nil {
			return nil, j.dst.failed("write", j.to, err)
		}
		if name, err := checkNames(entries, windows); err != nil {
			return nil, j.src.failed("copy", join(path, name), err)
		}
	}
	for i := range entries {
		entries[i].name = join(folder, entries[i].name)
	}
	return entries, nil
}

// makeFolder makes a folder that is private until finishFolders, or else readies the one that is there.
func (j *job) makeFolder(ctx context.Context, folder *entry) error {
	path := join(j.to, folder.name)
	mkdirErr := j.dst.do(ctx, func(s *session, _ bool) error { return s.mkdir(path) })
	if mkdirErr == nil {
		return nil
	}
	look := j.dst.lstat
	if folder.name == "" {
		look = j.dst.stat // the caller named this one, so it may be a link
	}
	present, err := look(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		err = mkdirErr
	}
	if err != nil {
		return j.dst.failed("create", path, err)
	}
	if !present.mode.IsDir() {
		return j.dst.failed("create", path, errNotFolder)
	}
	// Someone who is used to scp names /tmp, and means a folder in it.
	if folder.name == "" && present.mode&^folder.mode&fs.ModeSticky != 0 {
		return j.dst.failed("create", path, errIsShared)
	}
	// A file may rely on its folder to keep others out, so that has to hold before the file arrives.
	exposed := present.mode &^ folder.mode & 0o055
	if exposed == 0 && present.mode&0o700 == 0o700 {
		return nil
	}
	err = j.dst.setAttributes(ctx, path, present.mode&modeBits&^exposed|0o700, time.Time{})
	if exposed == 0 && errors.Is(err, fs.ErrPermission) {
		return nil // it is another's, and may still take files
	}
	return j.dst.failed("set the mode of", path, err)
}

// finishFolders sets modes and times, now that nothing more will change them. Parents come first in folders.
func (j *job) finishFolders(ctx context.Context, folders []entry) error {
	var open, closed []entry
	for _, folder := range slices.Backward(folders) {
		if folder.mode&0o100 != 0 {
			open = append(open, folder)
		} else {
			closed = append(closed, folder) // its mode shuts us out of it, so it must follow all that it holds
		}
	}
	if err := forEach(ctx, open, manyAtOnce, j.finishFolder); err != nil {
		return err
	}
	return forEach(ctx, closed, 1, j.finishFolder)
}

func (j *job) finishFolder(ctx context.Context, folder *entry) error {
	path := join(j.to, folder.name)
	err := j.dst.setAttributes(ctx, path, copiedMode(folder.mode, j.fromWindows), folder.modified)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a folder that was there already and is another's, as a shared web root is
	}
	return j.dst.failed("set the mode and time of", path, err)
}
