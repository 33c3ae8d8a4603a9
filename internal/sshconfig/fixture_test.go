package sshconfig

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/fault"
)

// fixture is a machine with a home, a system folder and a DNS zone of its own.
type fixture struct {
	t      testing.TB
	home   string
	system string
	zone   zone
	log    bytes.Buffer
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, home: t.TempDir(), system: t.TempDir(), zone: zone{}}
	t.Setenv("HOME", f.home)
	t.Setenv("USERPROFILE", f.home)
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("SHELL", "/bin/sh")
	return f
}

// inSSH returns the path of a file in ~/.ssh.
func (f *fixture) inSSH(name string) string { return filepath.Join(f.home, ".ssh", name) }

// write puts lines in a file, whose name is absolute or within ~/.ssh.
func (f *fixture) write(name string, lines ...string) string {
	f.t.Helper()
	if !filepath.IsAbs(name) {
		name = f.inSSH(name)
	}
	require.NoError(f.t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(f.t, os.WriteFile(name, []byte(strings.Join(lines, "\n")), 0o600))
	return name
}

func (f *fixture) resolveUnder(ctx context.Context, q Query) (*Settings, error) {
	f.log.Reset()
	q.Log = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return machine{systemDir: f.system, resolver: f.zone}.resolve(ctx, q)
}

func (f *fixture) settings(q Query) *Settings {
	f.t.Helper()
	s, err := f.resolveUnder(f.t.Context(), q)
	require.NoError(f.t, err)
	return s
}

func (f *fixture) failure(q Query) *fault.Error {
	f.t.Helper()
	_, err := f.resolveUnder(f.t.Context(), q)
	return requireConfigError(f.t, err)
}

func requireConfigError(t testing.TB, err error) *fault.Error {
	t.Helper()
	var failure *fault.Error
	require.ErrorAs(t, err, &failure)
	require.Same(t, failure, err, "it must not be wrapped")
	require.Equal(t, fault.Config, failure.Stage)
	require.Empty(t, failure.Host)
	return failure
}

// kvm asks for the host that most tests use.
func kvm(options ...string) Query { return Query{Host: "kvm", Options: options} }

// zone maps each name that exists to its canonical name. All have an IPv4 address only.
type zone map[string]string

func (z zone) LookupCNAME(_ context.Context, host string) (string, error) {
	if name, ok := z[strings.TrimSuffix(host, ".")]; ok {
		return name + ".", nil
	}
	return "", &net.DNSError{Name: host, IsNotFound: true}
}

func (z zone) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if _, err := z.LookupCNAME(ctx, host); err != nil || network == "ip6" {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr("192.0.2.1")}, nil
}
