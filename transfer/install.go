package transfer

import (
	"context"
	"errors"
	"io/fs"
)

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
