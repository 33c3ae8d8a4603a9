package transfer

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// A file stays open while sessions come and go. It has a handle on its home session, and gets a new home when
// that ends. A large file also gets handles on other sessions, so that its blocks take them all.
type file struct {
	side   *side
	name   string
	large  bool
	length atomic.Int64 // the end of the furthest write that is known to have arrived

	mu       sync.Mutex // guards the rest, and is held while the file opens at home
	how      access     // creating turns into writing once the file exists
	mayExist bool       // a call to create it succeeded, or got no answer
	home     *opened
	others   map[*session]*opened
	homeOnly bool // the server would not open it twice, as Windows will not
}

// An opened is a handle on one session.
type opened struct {
	on   *session
	once sync.Once
	handle
	err error
}

// newFile returns a file that opens when it is first used. The caller must close or discard it.
func (s *side) newFile(name string, how access, large bool) *file {
	return &file{side: s, name: name, how: how, large: large, others: map[*session]*opened{}}
}

func (f *file) open(ctx context.Context) error {
	return f.do(ctx, false, func(handle) error { return nil })
}

// readAt fills p, unless the file ends first.
func (f *file) readAt(ctx context.Context, p []byte, offset int64) (n int, err error) {
	err = f.do(ctx, f.large, func(h handle) (err error) {
		n, err = h.ReadAt(p, offset)
		return withoutEOF(err)
	})
	return n, err
}

func (f *file) writeAt(ctx context.Context, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	return f.do(ctx, f.large, func(h handle) error {
		if _, err := h.WriteAt(p, offset); err != nil {
			return err
		}
		for end := offset + int64(len(p)); ; {
			if known := f.length.Load(); known >= end || f.length.CompareAndSwap(known, end) {
				return nil
			}
		}
	})
}

// do makes a call on the home handle, or with anywhere on whichever session has the least to do.
func (f *file) do(ctx context.Context, anywhere bool, call func(handle) error) error {
	return f.side.retry(ctx, func(bool) (*session, error) {
		o, on, err := f.atHome(ctx)
		if err != nil {
			return on, err
		}
		if anywhere {
			o = f.spread(o)
		} else {
			f.side.use(o.on)
		}
		defer f.side.release(o.on)
		return o.on, f.side.inTurn(func() error { return call(o.handle) })
	})
}

// atHome returns the home handle, which it opens if need be. With an error comes the session that failed, if any.
func (f *file) atHome(ctx context.Context) (*opened, *session, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.home != nil && f.home.on.err() == nil {
		return f.home, nil, nil
	}
	f.leave(f.home)
	f.home = nil
	on, err := f.side.acquire(!f.large)
	if err != nil {
		return nil, nil, err
	}
	defer f.side.release(on)
	home := &opened{on: on}
	err = f.side.inTurn(func() (err error) {
		if err = ctx.Err(); err == nil { // the wait for room may have been long
			home.handle, err = f.openOn(on)
		}
		return err
	})
	if err != nil {
		f.leave(home)
		return nil, on, err
	}
	f.home = home
	return home, nil, nil
}

// leave gives back the room that a home handle, which may be nil, took on its session.
func (f *file) leave(home *opened) {
	if home != nil && !f.large {
		f.side.releaseFile(home.on)
	}
}

// openOn is called with f.mu held.
func (f *file) openOn(on *session) (handle, error) {
	if f.mayExist {
		// A server that has crashed may have lost writes that it had confirmed.
		known := f.length.Load()
		switch present, err := on.stat(f.name); {
		case err == nil && present.size < known:
			return nil, errors.New("the server has lost some of what it had received")
		case err == nil:
			f.how = writing
		case f.how == writing || !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	h, err := on.open(f.name, f.how)
	if f.how == creating {
		f.mayExist = f.mayExist || err == nil || on.err() != nil
		if err == nil {
			f.how = writing
		}
	}
	return h, err
}

// spread returns a handle on the session that has the least to do, or else home. It counts a call on that session.
func (f *file) spread(home *opened) *opened {
	if on, err := f.side.acquire(false); err == nil {
		if on == home.on {
			return home
		}
		if other := f.openOther(on); other != nil {
			return other
		}
		f.side.release(on)
	}
	f.side.use(home.on)
	return home
}

func (f *file) openOther(on *session) *opened {
	f.mu.Lock()
	other, how, homeOnly := f.others[on], f.how, f.homeOnly
	if other == nil && !homeOnly {
		other = &opened{on: on}
		f.others[on] = other
	}
	f.mu.Unlock()
	if homeOnly {
		return nil
	}
	other.once.Do(func() { other.handle, other.err = on.open(f.name, how) })
	if other.err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.homeOnly = f.homeOnly || on.err() == nil
		return nil
	}
	return other
}

// onOpenSSH reports whether the file is open on an OpenSSH server.
func (f *file) onOpenSSH() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.home != nil && f.home.on.openSSH
}

// close ends the writing. Some servers report a failed write only now, so a close that gets no answer
// is made again, on a new handle. No other call may be running.
func (f *file) close(ctx context.Context) error {
	return f.side.retry(ctx, func(bool) (*session, error) {
		home, on, err := f.atHome(ctx)
		if err != nil {
			return on, err
		}
		return home.on, f.closeHandles()
	})
}

// discard closes a file whose fate no longer depends on that. No other call may be running.
func (f *file) discard() { _ = f.closeHandles() }

func (f *file) closeHandles() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var others errgroup.Group
	for on, other := range f.others {
		delete(f.others, on)
		if other.err == nil {
			others.Go(func() error {
				if err := other.Close(); on.err() == nil {
					return err
				}
				return nil
			})
		}
	}
	var err error
	if home := f.home; home != nil {
		f.home = nil
		err = f.side.inTurn(home.Close)
		f.leave(home)
	}
	if othersErr := others.Wait(); err == nil {
		return othersErr
	}
	return err
}
