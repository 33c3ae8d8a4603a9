package transfer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// A call fails when so many sessions have ended under it while no call at all has succeeded.
const (
	mostLosses = 10 // with their connection
	mostDeaths = 3  // by themselves, which the call may be the cause of
)

// A side is one end of a transfer. It shares calls out among its sessions, and makes a call again if its
// session ends under it. The local side has one session, which never ends.
type side struct {
	name      string               // "local" or "remote"
	isWindows func() (bool, error) // may wait for the server
	turns     chan struct{}        // bounds the calls that run at once; nil for no bound
	server    *server              // nil on the local side
	successes atomic.Int64
	fastest   atomic.Int64 // the shortest that a call has taken, as a time.Duration

	mu       sync.Mutex // guards sessions, their counts and the server's state
	changed  sync.Cond  // a session has come, has room for a file, or will not come
	sessions []*session
}

// A session is a fileSystem, with what its side knows about it.
type session struct {
	fileSystem
	wire      *wire // nil for the local disk
	mostFiles int   // how many small files may be open
	openSSH   bool  // SFTP by OpenSSH, which is known to do well with several sessions

	calls, files int
}

// err says why the session has ended, if it has.
func (s *session) err() error {
	if s.wire == nil {
		return nil
	}
	return s.wire.err()
}

func newSide(name string) *side {
	s := &side{name: name}
	s.changed.L = &s.mu
	return s
}

// acquire returns the session that has the least to do, and counts a call on it, which release ends.
//
// With forFile it waits for room for a small file and counts that too, until releaseFile. A small file gets past
// the throttle before it opens, so those that hold the room never wait for those that want it. A large file
// waits for the throttle while it is open, and must therefore take no room.
func (s *side) acquire(forFile bool) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		s.sessions = slices.DeleteFunc(s.sessions, func(each *session) bool { return each.err() != nil })
		if len(s.sessions) == 0 {
			if err := s.server.startReconnect(); err != nil {
				s.changed.Broadcast()
				return nil, err
			}
		}
		var best *session
		for _, each := range s.sessions {
			if (!forFile || each.files < each.mostFiles) && (best == nil || each.calls < best.calls) {
				best = each
			}
		}
		if best != nil {
			best.calls++
			if forFile {
				best.files++
			}
			return best, nil
		}
		s.changed.Wait()
	}
}

// use counts a call on a session that the caller has picked.
func (s *side) use(picked *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	picked.calls++
}

func (s *side) release(used *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	used.calls--
}

func (s *side) releaseFile(used *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	used.files--
	s.changed.Signal()
}

// do makes a call on some session. again tells the call that an earlier try may or may not have taken effect.
func (s *side) do(ctx context.Context, call func(on *session, again bool) error) error {
	return s.retry(ctx, func(again bool) (*session, error) {
		on, err := s.acquire(false)
		if err != nil {
			return nil, err
		}
		defer s.release(on)
		began := time.Now()
		err = s.inTurn(func() error { return call(on, again) })
		if on.err() == nil && ctx.Err() == nil {
			s.noteRoundTrip(time.Since(began))
		}
		return on, err
	})
}

func (s *side) inTurn(call func() error) error {
	if s.turns != nil {
		s.turns <- struct{}{}
		defer func() { <-s.turns }()
	}
	return call()
}

// retry repeats an attempt for as long as it fails because its session, which may be nil, has ended.
func (s *side) retry(ctx context.Context, attempt func(again bool) (*session, error)) error {
	successes := s.successes.Load()
	pauses := newPauses()
	for again, losses := false, 0; ctx.Err() == nil; again = true {
		on, err := attempt(again)
		if err == nil {
			s.successes.Add(1)
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		if on == nil || on.err() == nil {
			return err
		}
		if now := s.successes.Load(); now != successes {
			successes, losses, pauses = now, 0, newPauses()
		}
		losses++
		switch {
		case losses >= mostDeaths && !errors.Is(on.err(), fault.ErrConnectionLost):
			return on.err()
		case losses >= mostLosses:
			failure := fault.At(fault.Connect, "", on.err())
			failure.Err = fmt.Errorf("gave up after %d losses in a row with no progress: %w", losses, failure.Err)
			return failure
		case losses >= mostDeaths:
			await.Sleep(ctx, pauses.Next())
		}
	}
	return stopped(ctx)
}

// stopped is the error of a call whose context has ended.
func stopped(ctx context.Context) error { return await.Cause(ctx) }

func (s *side) roundTrip() time.Duration { return time.Duration(s.fastest.Load()) }

func (s *side) noteRoundTrip(took time.Duration) {
	if known := s.fastest.Load(); known == 0 || int64(took) < known {
		s.fastest.CompareAndSwap(known, int64(took)) // a sample that loses a race is not missed
	}
}

// locate readies the side, and returns a caller's path as the side spells it.
func (s *side) locate(ctx context.Context, path string) (string, error) {
	if s.server != nil {
		return s.server.locate(ctx, path)
	}
	windows, err := s.isWindows()
	return slashed(path, windows), err
}

func (s *side) stat(ctx context.Context, name string) (e entry, err error) {
	err = s.do(ctx, func(on *session, _ bool) (err error) {
		e, err = on.stat(name)
		return err
	})
	return e, err
}

func (s *side) lstat(ctx context.Context, name string) (e entry, err error) {
	err = s.do(ctx, func(on *session, _ bool) (err error) {
		e, err = on.lstat(name)
		return err
	})
	return e, err
}

func (s *side) setAttributes(ctx context.Context, name string, mode fs.FileMode, modified time.Time) error {
	return s.do(ctx, func(on *session, _ bool) error { return on.setAttributes(name, mode, modified) })
}
