package soak_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/client"
	"github.com/sshdial/sshdial/internal/rig"
	"github.com/sshdial/sshdial/internal/sshconn"
)

// patience is how long a stream or a recovery may take before it counts as a hang.
const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestSoak checks that under faults every stream arrives whole or ends in an error, and that nothing hangs.
// SSHDIAL_FAULTS sets the number of faults on each of its two routes, and SSHDIAL_SEED their order.
func TestSoak(t *testing.T) {
	t.Parallel()
	faults, err := strconv.Atoi(cmp.Or(os.Getenv("SSHDIAL_FAULTS"), "20"))
	require.NoError(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SSHDIAL_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	for i, route := range []string{"direct", "jump"} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			newSoak(t, route == "jump").run(rand.New(rand.NewPCG(seed, uint64(i))), faults)
		})
	}
}

type soak struct {
	t          *testing.T
	server     *rig.SSHD
	agent      *rig.Agent
	relay      *rig.Relay
	target     string
	cfg        *sshdial.Config
	echo, sink string
	data       []byte

	current       atomic.Pointer[soakDialer]
	whole, failed atomic.Int64
}

type soakDialer struct {
	*sshdial.Dialer
	local, remote *sshdial.Forward
}

const sinkSize = 20_000

func newSoak(t *testing.T, jump bool) *soak {
	s := &soak{t: t, echo: rig.Echo(t, "tcp"), data: make([]byte, 1<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.data)
	s.server = rig.StartSSHD(t, rig.SSHDConfig{Lines: []string{"RekeyLimit 700K", "MaxStartups 100"}})
	s.agent, s.relay = rig.StartAgent(t), rig.StartRelay(t, s.server.Addr)
	s.agent.Add(s.server.Key)
	s.sink = rig.Serve(t, "tcp", func(conn net.Conn) {
		got, err := io.ReadAll(conn)
		s.judge("remote forward", s.data[:sinkSize], got, err)
	})
	s.target = s.server.URIAt(s.relay.Addr)
	s.cfg = &sshdial.Config{
		Isolated: true, KeepAlive: 100 * time.Millisecond, Timeout: 2 * time.Second, Options: []string{"RekeyLimit=500K"},
		Auth:            []sshdial.Auth{sshdial.Agent(s.agent.Socket), sshdial.Key(s.server.Key.PEM)},
		KnownHostsFiles: []string{rig.WriteFile(t, filepath.Join(rig.Dir(t), "known_hosts"), "* "+s.server.HostKey.Line())},
	}
	if jump {
		inner := rig.StartSSHD(t, rig.SSHDConfig{OpenSSH: rig.OpenSSH10(t), HostKeys: s.server.HostKeys})
		inner.Authorize(s.server.Key)
		s.cfg.Options = append(s.cfg.Options, "ProxyJump="+s.target)
		s.target = inner.URI()
	}
	return s
}

func (s *soak) run(random *rand.Rand, faults int) {
	s.replaceDialer()
	ctx, stop := context.WithCancel(s.t.Context())
	var workers sync.WaitGroup
	for range 3 {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		workers.Go(func() {
			for ctx.Err() == nil {
				s.stream(random)
			}
		})
	}
	defer func() {
		stop()
		workers.Wait()
		_ = s.current.Load().Close()
		s.t.Logf("%d faults: %d streams whole, %d ended in an error", faults, s.whole.Load(), s.failed.Load())
	}()

	pause := func(most time.Duration) { <-time.After(time.Duration(random.Int64N(int64(most)))) }
	kinds := map[string]func(){
		"reset":            s.relay.Reset,
		"black hole":       s.relay.BlackHole,
		"corrupt":          s.relay.Corrupt,
		"corrupt upstream": s.relay.CorruptUpstream,
		"disconnect":       func() { provokeDisconnect(s.current.Load().Dialer) },
		"stall":            func() { defer s.relay.Stall()(); pause(600 * time.Millisecond) },
		"fragment": func() {
			s.relay.SetFragment(1 + random.IntN(200))
			pause(50 * time.Millisecond)
			s.relay.SetFragment(0)
		},
		"restart": func() { s.server.Stop(); s.server.Start() },
		"agent dies": func() {
			s.relay.Reset()
			pause(20 * time.Millisecond)
			s.agent.Stop()
			s.agent.Start()
			s.agent.Add(s.server.Key)
		},
		"close": s.replaceDialer,
	}
	names := slices.Sorted(maps.Keys(kinds))
	for i := 0; i < faults && !s.t.Failed(); i++ {
		kinds[names[random.IntN(len(names))]]()
		if random.IntN(5) == 0 {
			pause(30 * time.Millisecond) // so that the next one may hit a login
			continue
		}
		recovered := s.whole.Load() + 4
		require.Eventually(s.t, func() bool { return s.whole.Load() >= recovered }, patience, 5*time.Millisecond)
	}
}

// replaceDialer closes the Dialer under its users' feet.
func (s *soak) replaceDialer() {
	d, err := sshdial.New(s.target, s.cfg)
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	next := &soakDialer{Dialer: d}
	for next.local == nil || next.remote == nil {
		require.NoError(s.t, ctx.Err())
		if next.Connect(ctx) != nil {
			continue
		}
		if next.local == nil {
			next.local, _ = next.ForwardLocal(ctx, "", s.echo)
		}
		next.remote, _ = next.ForwardRemote(ctx, rig.ClosedPort(s.t), s.sink)
	}
	if previous := s.current.Swap(next); previous != nil {
		_, err := await.Call(ctx, 0, func() (bool, error) { return previous.Close() == nil, nil }, nil)
		require.NoError(s.t, err, "Close hung")
	}
}

func (s *soak) stream(random *rand.Rand) {
	d, start := s.current.Load(), random.IntN(len(s.data)/2)
	sent := s.data[start:][:1+random.IntN(1<<random.IntN(19))]
	limit, givesUp := patience, random.IntN(8) == 0
	if givesUp {
		limit = time.Duration(random.Int64N(int64(5 * time.Millisecond)))
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var (
		conn net.Conn
		got  bytes.Buffer
		err  error
	)
	way := []string{"conn", "conn", "conn", "local forward", "local forward", "remote forward", "command", "run"}[random.IntN(8)]
	switch way {
	case "conn":
		conn, err = d.DialContext(ctx, "tcp", s.echo)
	case "command":
		conn, err = d.DialCommand(ctx, "cat")
	case "run":
		err = d.Run(ctx, sshdial.Command{Line: "cat", Stdin: bytes.NewReader(sent), Stdout: &got})
	case "local forward":
		conn, err = net.Dial("tcp", d.local.Addr().String())
	case "remote forward":
		// The sink judges it: what this end sees is up to sshd.
		if conn, err := net.Dial("tcp", d.remote.Addr().String()); err == nil {
			_, _ = conn.Write(s.data[:sinkSize])
			_ = conn.Close()
		}
		return
	}
	if conn != nil {
		err = exchange(ctx, conn, sent, &got)
	}
	assert.True(s.t, givesUp || ctx.Err() == nil, "%s hung: %v", way, err)
	s.judge(way, sent, got.Bytes(), err)
	if err != nil {
		<-time.After(2 * time.Millisecond) // a server that is down refuses very quickly
	}
}

// exchange closes conn when ctx ends.
func exchange(ctx context.Context, conn net.Conn, sent []byte, got io.Writer) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	written := make(chan error, 1)
	go func() {
		_, err := conn.Write(sent)
		written <- cmp.Or(err, conn.(interface{ CloseWrite() error }).CloseWrite())
	}()
	_, err := io.Copy(got, conn)
	_ = conn.Close()
	// A socket reports a reset once, and that may be to the writer.
	if writeErr := <-written; err == nil && isSocket(conn) && !errors.Is(writeErr, net.ErrClosed) {
		return writeErr
	}
	return err
}

func isSocket(conn net.Conn) bool {
	_, is := conn.(*net.TCPConn)
	return is
}

func (s *soak) judge(way string, sent, got []byte, err error) {
	assert.True(s.t, bytes.HasPrefix(sent, got), "%s: the stream was altered", way)
	if err != nil {
		s.failed.Add(1)
		assert.NotErrorIs(s.t, err, io.EOF, way)
		return
	}
	assert.Equal(s.t, len(sent), len(got), "%s: a short stream ended cleanly", way)
	if way != "remote forward" {
		s.whole.Add(1)
	}
}

func TestDisconnectMessageIsQuoted(t *testing.T) {
	server := rig.StartSSHD(t, rig.SSHDConfig{})
	d, err := sshdial.New(server.URI()+"?keyfile="+server.Key.Path+"&knownhosts="+server.KnownHosts, &sshdial.Config{Isolated: true})
	require.NoError(t, err)
	defer d.Close()
	conn, err := d.Dial("tcp", rig.Echo(t, "tcp"))
	require.NoError(t, err)
	provokeDisconnect(d)
	_, err = io.ReadAll(conn)
	assert.ErrorIs(t, err, sshdial.ErrConnectionLost)
	assert.ErrorContains(t, err, `the server hung up saying "Possible attack`)
}

// provokeDisconnect breaks a promise to sshd, which answers with a disconnect message.
func provokeDisconnect(d *sshdial.Dialer) {
	lease := client.Of(d).Current()
	if lease == nil {
		return
	}
	go func() {
		defer lease.Release()
		if conn, ok := lease.Conn().(*sshconn.Conn); ok {
			_, _ = conn.Request(context.Background(), "no-more-sessions@openssh.com", nil)
			if s, err := conn.OpenSession(context.Background()); err == nil {
				_ = s.Close()
			}
		}
	}()
}
