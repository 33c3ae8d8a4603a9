package sshtest_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

type subsystems = map[string]func(context.Context, sshdial.Command) int

func TestOnlyTheNamedSubsystemsAreServed(t *testing.T) {
	_, d := start(t, &sshtest.Config{Subsystems: subsystems{"netconf": func(_ context.Context, c sshdial.Command) int {
		_, _ = io.WriteString(c.Stdout, c.Line)
		_, _ = io.Copy(c.Stdout, c.Stdin)
		return 0
	}}})
	conn, err := d.DialSubsystem(t.Context(), "netconf")
	require.NoError(t, err)
	defer conn.Close()
	requireRead(t, conn, "netconf")
	requireEcho(t, conn)

	_, err = d.DialSubsystem(t.Context(), "sftp")
	assert.ErrorContains(t, err, "no subsystem")
	assert.ErrorContains(t, d.Run(t.Context(), sshdial.Command{Line: "netconf"}), "refused to run a command")
}

func startSFTP(t *testing.T, dir string) *sftp.Client {
	t.Helper()
	_, d := start(t, &sshtest.Config{SFTPDir: dir})
	conn, err := d.DialSubsystem(t.Context(), "sftp")
	require.NoError(t, err)
	client, err := sftp.NewClientPipe(conn, conn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func write(t *testing.T, client *sftp.Client, path string, flags int, text string) {
	t.Helper()
	file, err := client.OpenFile(path, os.O_WRONLY|flags)
	require.NoError(t, err)
	_, err = io.WriteString(file, text)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func TestSFTPServesTheFolderAsRootAndHome(t *testing.T) {
	dir := t.TempDir()
	client := startSFTP(t, dir)
	require.NoError(t, client.Mkdir("/etc"))
	write(t, client, "etc/a", os.O_CREATE, "one two")
	require.NoError(t, client.Truncate("/etc/a", 4))
	write(t, client, "/etc/a", os.O_APPEND, "three")
	write(t, client, "etc/b", os.O_CREATE, "old")

	assert.Error(t, client.Rename("etc/a", "etc/b"), "a plain rename replaces nothing")
	require.NoError(t, client.PosixRename("etc/a", "etc/b"))
	content, err := os.ReadFile(filepath.Join(dir, "etc", "b"))
	require.NoError(t, err)
	assert.Equal(t, "one three", string(content))

	assert.Error(t, client.RemoveDirectory("etc/b"))
	require.NoError(t, client.RemoveAll("etc"))
	_, err = client.Stat("etc")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestSFTPStaysInItsFolder(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	client := startSFTP(t, dir)
	write(t, client, "../../up", os.O_CREATE, "x")
	assert.FileExists(t, filepath.Join(dir, "up"))

	if os.Symlink(outside, filepath.Join(dir, "out")) == nil { // Windows allows that to few users
		_, err := client.Create("out/file")
		assert.Error(t, err)
		assert.NoFileExists(t, filepath.Join(outside, "file"))
	}
}

func TestABadSFTPDirFailsAtTheStart(t *testing.T) {
	_, err := sshtest.Start(&sshtest.Config{SFTPDir: filepath.Join(t.TempDir(), "missing")})
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = sshtest.Start(&sshtest.Config{SFTPDir: t.TempDir(), Subsystems: subsystems{"sftp": describe}})
	assert.ErrorContains(t, err, "both")
}
