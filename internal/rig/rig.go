// Package rig starts real programs for tests: SSH servers, an agent, libvirtd and databases. It also has
// a relay that injects faults. Everything listens on loopback, lives in a temporary folder and ends with
// the test. A test skips when a program is missing, and fails instead under CI=true.
package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// These are read at start-up, before a test can change HOME or PATH.
var (
	toolsPrefix = findToolsPrefix()
	searchPath  = append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/usr/bin", "/sbin", "/bin")
)

func findToolsPrefix() string {
	if prefix := os.Getenv("SSHDIAL_TOOLS"); prefix != "" {
		return prefix
	}
	cache, _ := os.UserCacheDir() // with no cache folder, the tools are reported as missing
	return filepath.Join(cache, "sshdial", "tools")
}

// Program returns the path of a program that the Debian package pkg installs.
func Program(t testing.TB, name, pkg string) string {
	t.Helper()
	for _, dir := range searchPath {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	missing(t, name, "install the Debian package "+pkg)
	return ""
}

// Tool returns the path of a program that the conda-forge package pkg installs in $SSHDIAL_TOOLS,
// as in Tool(t, "tofu", "opentofu").
func Tool(t testing.TB, name, pkg string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(toolsPrefix, "bin", name))
	if err != nil {
		missing(t, name, "install the conda-forge package "+pkg+" in "+toolsPrefix+", as .ci/run does")
	}
	return path
}

// packageFile returns the last file that matches pattern, for what a package installs off the PATH.
func packageFile(t testing.TB, pattern, pkg string) string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	if len(matches) == 0 {
		missing(t, filepath.Base(pattern), "install the Debian package "+pkg)
	}
	return matches[len(matches)-1]
}

func missing(t testing.TB, what, remedy string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", what, remedy)
	}
	t.Skipf("%s is missing: %s", what, remedy)
}

// Dir returns a private temporary folder. Unlike t.TempDir's, its path is short enough for Unix sockets.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rig")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

// Home points HOME at a new folder with an empty .ssh, hides the user's agent and askpass program,
// and returns the folder. Like t.Setenv, it rules out t.Parallel.
//
// OpenSSH finds ~/.ssh through the account, not HOME: run it through OpenSSH.Command.
func Home(t testing.TB) string {
	t.Helper()
	home := Dir(t)
	require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "") // so that the value comes back after the test
		require.NoError(t, os.Unsetenv(name))
	}
	return home
}

// WriteFile writes a private file, with its folders, and returns path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Script writes a sh script as dir/name and returns its path.
func Script(t testing.TB, dir, name, body string) string {
	t.Helper()
	// A child forked while the file is open for writing would make running it fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := WriteFile(t, filepath.Join(dir, name), "#!/bin/sh\n"+body+"\n")
	require.NoError(t, os.Chmod(path, 0o700))
	return path
}

// Bin returns a folder of links to the programs at paths, to serve as a PATH that has no others.
func Bin(t testing.TB, paths ...string) string {
	t.Helper()
	dir := Dir(t)
	for _, path := range paths {
		require.NoError(t, os.Symlink(path, filepath.Join(dir, filepath.Base(path))))
	}
	return dir
}

// mustRun runs cmd to its end, and shows its output if it fails.
func mustRun(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", cmd, output)
}
