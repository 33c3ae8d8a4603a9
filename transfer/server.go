package transfer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/client"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/pool"
)

const (
	// defaultSessions leaves two of sshd's default MaxSessions to others.
	defaultSessions = 8
	maxSessions     = 64
	// reconnectFor is how long after a loss new logins are begun.
	reconnectFor = 30 * time.Second
	// Once the caller has given up, the clean-up ends when the server is silent for mostSilence, or after mostCleanUp.
	mostSilence = 3 * time.Second
	mostCleanUp = 15 * time.Second
)

// A server opens and closes the sessions of the remote side.
type server struct {
	*side
	client       *client.Client // the inside of the Dialer
	mostSessions int
	heard        atomic.Int64 // bytes, on all sessions

	life    context.Context // outlasts the caller's context by the clean-up; its end closes every session
	abandon context.CancelFunc
	work    sync.WaitGroup

	// side.mu guards the rest.
	open         opener // by SFTP or by the shell, once that is known
	reconnecting bool
	lost         error // why no session will come
	wanted       int   // sessions
	opening      int   // further sessions that are on their way
	full         bool  // the server has refused a further session
}

type opener func(context.Context) (*session, error)

func newServer(ctx context.Context, c *client.Client, mostSessions int) *server {
	s := &server{side: newSide("remote"), client: c, mostSessions: mostSessions}
	s.server = s
	s.life, s.abandon = context.WithCancel(context.WithoutCancel(ctx))
	s.isWindows = sync.OnceValues(func() (windows bool, err error) {
		err = s.do(ctx, func(on *session, _ bool) (err error) {
			windows, err = on.isWindows()
			return err
		})
		return windows, err
	})
	s.work.Go(func() { s.boundCleanUp(ctx) })
	return s
}

// boundCleanUp keeps a cancelled transfer from waiting for ever to remove its temporary files.
func (s *server) boundCleanUp(ctx context.Context) {
	defer s.abandon()
	select {
	case <-ctx.Done():
	case <-s.life.Done():
	}
	limit, cancel := context.WithTimeout(s.life, mostCleanUp)
	defer cancel()
	for heard := s.heard.Load(); await.Sleep(limit, mostSilence) && s.heard.Load() != heard; {
		heard = s.heard.Load()
	}
}

// locate opens the first session, and returns path as the server spells it.
func (s *server) locate(ctx context.Context, path string) (string, error) {
	first, err := s.openFirst(ctx, path)
	if errors.Is(err, sshdial.ErrConnectionLost) {
		first, err = keepTrying(ctx, func(ctx context.Context) (*session, error) { return s.openFirst(ctx, path) })
	}
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	s.add(first)
	s.mu.Unlock()
	s.work.Go(func() { _, _ = s.isWindows() }) // the answer is seldom needed at once
	if !dependsOnSystem(path) {
		return serverPath(path, false), nil
	}
	windows, err := s.isWindows()
	return serverPath(path, windows), s.failed("find", path, err)
}

// openFirst finds out how the server's files can be reached. Nothing else uses the side yet.
func (s *server) openFirst(ctx context.Context, path string) (*session, error) {
	s.open = func(ctx context.Context) (*session, error) { return s.openSFTP(ctx, pool.Any) }
	first, sftpErr := s.open(ctx)
	if !isRefusal(ctx, sftpErr) {
		return first, sftpErr
	}
	noSFTP := fault.At(fault.Open, "", sftpErr).Err
	if hasDrive(path) {
		return nil, &sshdial.Error{
			Stage: fault.Open, Hint: "check Subsystem in its sshd_config",
			Err: fault.Permanent(fmt.Errorf("%s is a Windows path, which needs SFTP: %w", path, noSFTP)),
		}
	}
	s.open = s.openShell
	first, shellErr := s.open(ctx)
	if !isRefusal(ctx, shellErr) {
		return first, shellErr
	}
	return nil, &sshdial.Error{
		Stage: fault.Open, Hint: "check Subsystem, ForceCommand and MaxSessions in its sshd_config",
		Err: fault.Permanent(fmt.Errorf("the server has neither SFTP (%w) nor a POSIX shell (%w)", noSFTP, fault.At(fault.Open, "", shellErr).Err)),
	}
}

// isRefusal reports whether a session failed because the server, once reached, did not provide it.
func isRefusal(ctx context.Context, err error) bool {
	if err == nil || ctx.Err() != nil || errors.Is(err, sshdial.ErrConnectionLost) || errors.Is(err, net.ErrClosed) {
		return false
	}
	return fault.At(fault.Open, "", err).Stage == fault.Open
}

func newPauses() await.Backoff {
	return await.Backoff{First: 100 * time.Millisecond, Most: 4 * time.Second}
}

// keepTrying opens a session after a loss.
func keepTrying(ctx context.Context, open opener) (*session, error) {
	pauses := newPauses()
	for deadline := time.Now().Add(reconnectFor); ; {
		opened, err := open(ctx)
		if err == nil || !fault.Retryable(err) || time.Now().After(deadline) {
			return opened, err
		}
		if !await.Sleep(ctx, pauses.Next()) {
			return nil, stopped(ctx)
		}
	}
}

// startReconnect sees that a session is on its way, or says why none will come. side.mu must be held.
func (s *server) startReconnect() error {
	if s.lost != nil || s.reconnecting {
		return s.lost
	}
	s.reconnecting = true
	s.work.Go(func() {
		opened, err := keepTrying(s.life, s.open)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reconnecting = false
		if err != nil {
			failure := fault.At(fault.Connect, "", err)
			failure.Err = fmt.Errorf("%w, and then: %w", sshdial.ErrConnectionLost, failure.Err)
			s.lost = failure
			s.changed.Broadcast()
			return
		}
		s.add(opened)
		s.grow()
	})
	return nil
}

// add puts a session to use. side.mu must be held.
func (s *server) add(opened *session) {
	s.sessions = append(s.sessions, opened)
	s.changed.Broadcast()
}

// expect opens as many further sessions as that much work can use. Nothing waits for them.
func (s *server) expect(files int, bytes int64) {
	// A session moves 2 MiB each round trip, which at this one is already more than a CPU encrypts.
	const shortRoundTrip = 5 * time.Millisecond
	const bytesForASession = 2 * window
	worthwhile := max(int64(files/openSSHFiles), bytes/bytesForASession)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = int(min(1+worthwhile, 1+int64(s.roundTrip()/shortRoundTrip), int64(s.mostSessions)))
	s.grow()
}

// grow is called with side.mu held. Speed is not worth a further login, which may ask a person.
func (s *server) grow() {
	if len(s.sessions) == 0 || !s.sessions[0].openSSH || s.full || s.lost != nil {
		return
	}
	for ; len(s.sessions)+s.opening < s.wanted; s.opening++ {
		s.work.Go(func() {
			opened, err := s.openSFTP(s.life, pool.Optional)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.opening--
			if err == nil {
				s.add(opened)
			} else if !errors.Is(err, sshdial.ErrConnectionLost) {
				s.full = true
			}
		})
	}
}

// close ends the sessions, and waits for the goroutines that served them.
func (s *server) close() {
	s.mu.Lock()
	s.lost = net.ErrClosed
	s.mu.Unlock()
	s.abandon()
	s.work.Wait()
}
