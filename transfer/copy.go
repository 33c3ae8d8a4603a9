package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// A small file moves in one piece, and a large one in blocks that may take different sessions.
	smallFile = 1 << 20
	blockSize = 128 << 10
	// largeAtOnce bounds the open files that sessions do not count. See side.acquire.
	largeAtOnce = 32
)

type block [blockSize]byte

// blocks keeps no state that a caller could observe.
var blocks = sync.Pool{New: func() any { return new(block) }}

func (j *job) copyFile(ctx context.Context, e *entry) error {
	if e.size < 0 {
		return j.src.failed("read", join(j.from, e.name), errors.New("its size is negative"))
	}
	if e.size <= smallFile {
		return j.copySmallFile(ctx, e)
	}
	j.largeFiles <- struct{}{}
	defer func() { <-j.largeFiles }()
	return j.copyLargeFile(ctx, e)
}

func (j *job) copySmallFile(ctx context.Context, e *entry) error {
	release := sync.OnceFunc(j.throttle.admit(int(e.size)))
	defer release()
	in := j.src.newFile(join(j.from, e.name), reading, false)
	data := make([]byte, e.size)
	if err := j.read(ctx, in, data, 0); err != nil {
		in.discard()
		return err
	}
	if err := j.finishReading(ctx, in, e); err != nil {
		return err
	}
	return j.install(ctx, j.copyOf(e), false, func(out *file) error {
		defer release()
		if err := out.writeAt(ctx, data, 0); err != nil {
			return j.dst.failed("write", join(j.to, e.name), err)
		}
		data = nil // the throttle no longer counts it
		return j.meter.add(in.name, int(e.size))
	})
}

func (j *job) copyLargeFile(ctx context.Context, e *entry) error {
	in := j.src.newFile(join(j.from, e.name), reading, true)
	defer in.discard()
	return j.install(ctx, j.copyOf(e), true, func(out *file) error {
		group, copying := errgroup.WithContext(ctx)
		for offset, last := int64(0), false; offset < e.size && !last; offset += blockSize {
			size := int(min(blockSize, e.size-offset))
			release := j.throttle.admit(size)
			last = copying.Err() != nil // one more block turns the end of ctx into an error
			group.Go(func() error {
				defer release()
				b := blocks.Get().(*block)
				defer blocks.Put(b)
				if err := j.read(copying, in, b[:size], offset); err != nil {
					return err
				}
				if err := out.writeAt(copying, b[:size], offset); err != nil {
					return j.dst.failed("write", join(j.to, e.name), err)
				}
				return j.meter.add(in.name, size)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		return j.finishReading(ctx, in, e)
	})
}

// copyOf describes what the destination is to hold for a file of the source.
func (j *job) copyOf(e *entry) entry {
	return entry{name: join(j.to, e.name), mode: copiedMode(e.mode, j.fromWindows), size: e.size, modified: e.modified}
}

// read fills p from the source. An empty p stands for an empty file, and read makes sure that it is one.
func (j *job) read(ctx context.Context, in *file, p []byte, offset int64) error {
	want := len(p)
	if want == 0 {
		p = make([]byte, 1) // files in /proc claim to be empty
	}
	n, err := in.readAt(ctx, p, offset)
	if err == nil && n != want {
		err = fmt.Errorf("%w, or does not hold as much as its size says", ErrSourceChanged)
	}
	return j.src.failed("read", in.name, err)
}

// finishReading closes a source that has been read, and makes sure that it is still what the scan saw.
func (j *job) finishReading(ctx context.Context, in *file, e *entry) error {
	return both(func() error {
		now, err := j.src.stat(ctx, in.name)
		if err == nil && (now.size != e.size || !now.modified.Equal(e.modified)) {
			err = ErrSourceChanged
		}
		return j.src.failed("read", in.name, err)
	}, func() error {
		in.discard()
		return nil
	})
}

// install has fill write a temporary file, and then gives that the mode, time and name of want.
func (j *job) install(ctx context.Context, want entry, large bool, fill func(*file) error) (err error) {
	out := j.dst.newFile(temporaryName(want.name), creating, large)
	defer func() {
		if err != nil {
			out.discard()
			if out.mayExist {
				j.removeTemporary(ctx, out.name)
			}
		}
	}()
	if err := out.open(ctx); err != nil {
		return j.dst.failed("create", want.name, err)
	}
	if err := fill(out); err != nil {
		return err
	}
	if err := j.seal(ctx, out, want); err != nil {
		return err
	}
	return j.rename(ctx, out.name, want.name, func(s *session) bool {
		present, err := s.lstat(want.name)
		sameTime := want.modified.IsZero() || present.modified.Unix() == want.modified.Unix()
		return err == nil && present.size == out.length.Load() && sameTime
	})
}

// seal closes a temporary file, and gives it the mode and time of want.
func (j *job) seal(ctx context.Context, out *file, want entry) error {
	closeFile := func() error { return j.dst.failed("write", want.name, out.close(ctx)) }
	setAttributes := func() error {
		return j.dst.failed("set the mode and time of", want.name, j.dst.setAttributes(ctx, out.name, want.mode, want.modified))
	}
	// A close may set the time on Windows, and may be what stores the file on other servers than OpenSSH.
	// After a loss it needs the file to be writable.
	if windows, err := j.dst.isWindows(); err == nil && !windows && out.onOpenSSH() && want.mode&0o200 != 0 {
		return both(closeFile, setAttributes)
	}
	if err := closeFile(); err != nil {
		return err
	}
	return setAttributes()
}

func (j *job) copyLink(ctx context.Context, e *entry) error {
	from, to := join(j.from, e.name), join(j.to, e.name)
	var target string
	err := j.src.do(ctx, func(s *session, _ bool) (err error) {
		target, err = s.readlink(from)
		return err
	})
	if err != nil {
		return j.src.failed("read", from, err)
	}
	temporary, mayExist := temporaryName(to), false
	err = j.dst.do(ctx, func(s *session, again bool) error {
		if again {
			_ = s.remove(temporary) // the lost call may have made it
		}
		err := s.symlink(target, temporary)
		mayExist = mayExist || err == nil || s.err() != nil
		return err
	})
	if err = j.dst.failed("create the link", to, err); err == nil {
		err = j.rename(ctx, temporary, to, func(s *session) bool {
			present, err := s.readlink(to)
			return err == nil && present == target
		})
	}
	if err != nil && mayExist {
		j.removeTemporary(ctx, temporary)
	}
	return err
}

// rename puts a temporary file in its place. If an answer was lost and the temporary file is gone,
// arrived tells whether that is because the rename took place.
func (j *job) rename(ctx context.Context, temporary, path string, arrived func(*session) bool) error {
	if ctx.Err() != nil {
		return j.dst.failed("write", path, stopped(ctx))
	}
	// On some servers this takes several steps, which must not stop halfway.
	err := j.dst.do(context.WithoutCancel(ctx), func(s *session, again bool) error {
		err := s.rename(temporary, path, again)
		if again && errors.Is(err, fs.ErrNotExist) && arrived(s) {
			return nil
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = stopped(ctx)
	}
	return j.dst.failed("replace", path, err)
}

// removeTemporary works after ctx has ended too, for as long as the side keeps its sessions.
func (j *job) removeTemporary(ctx context.Context, path string) {
	err := j.dst.do(context.WithoutCancel(ctx), func(s *session, _ bool) error { return s.remove(path) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.leftovers = append(j.leftovers, path)
	}
}
