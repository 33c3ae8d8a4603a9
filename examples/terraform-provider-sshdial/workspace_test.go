//go:build unix

package main

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/rig"
)

const (
	pidsFile = "pids"
	logFile  = "provider.log"
	preamble = `
terraform {
  required_providers {
    sshdial = { source = "example.com/local/sshdial" }
    mysql   = { source = "example.com/local/mysql" }
  }
}
`
)

// workspace is a folder in which real OpenTofu runs, offline, with an empty home.
type workspace struct {
	t         *testing.T
	tofu, dir string
	env       []string
}

// newWorkspace declares each secret as an ephemeral variable, and passes it in the environment.
func newWorkspace(t *testing.T, secrets map[string]string, config string) *workspace {
	w := &workspace{t: t, tofu: rig.Tool(t, "tofu", "opentofu"), dir: rig.Dir(t)}
	self, err := os.Executable()
	require.NoError(t, err)
	bin, overrides := rig.Dir(t), ""
	for _, name := range []string{"sshdial", "mysql"} {
		rig.Script(t, bin, "terraform-provider-"+name, fmt.Sprintf("echo $$ >>%s\nexport %s=%s\nexec '%s'", pidsFile, roleVariable, name, self))
		overrides += fmt.Sprintf("\"example.com/local/%s\" = %q\n", name, bin)
	}
	w.env = []string{
		"HOME=" + rig.Dir(t), "TMPDIR=" + rig.Dir(t), "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"TF_CLI_CONFIG_FILE=" + rig.WriteFile(t, filepath.Join(bin, "tofurc"), "provider_installation {\ndev_overrides {\n"+overrides+"}\n}\n"),
		"TF_CLI_ARGS=-no-color", "TF_INPUT=0", "TF_LOG_PROVIDER=debug", "TF_LOG_PATH=" + logFile,
	}
	for name, value := range secrets {
		config += fmt.Sprintf("variable %q {\nephemeral = true\nsensitive = true\n}\n", name)
		w.env = append(w.env, "TF_VAR_"+name+"="+value)
	}
	rig.WriteFile(t, filepath.Join(w.dir, "main.tf"), preamble+config)
	return w
}

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), w.tofu, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, 5*time.Second
	return cmd
}

// run returns the output on one line, since OpenTofu wraps diagnostics.
func (w *workspace) run(args ...string) (string, error) {
	output, err := w.command(args...).CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), err
}

func (w *workspace) succeed(args ...string) string {
	w.t.Helper()
	output, err := w.run(args...)
	require.NoError(w.t, err, output)
	return output
}

func (w *workspace) fail(args ...string) string {
	w.t.Helper()
	output, err := w.run(args...)
	require.Error(w.t, err, output)
	return output
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	return string(content)
}

// unzip returns the content of all the files in a saved plan.
func (w *workspace) unzip(name string) string {
	archive, err := zip.OpenReader(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	defer archive.Close()
	var all []byte
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		require.NoError(w.t, err)
		all = append(all, content...)
	}
	return string(all)
}

func (w *workspace) endpoints() []string { return strings.Fields(w.read(endpointsFile)) }

func (w *workspace) assertNothingIsLeft() {
	w.t.Helper()
	for field := range strings.FieldsSeq(w.read(pidsFile)) {
		pid, err := strconv.Atoi(field)
		require.NoError(w.t, err)
		assert.ErrorIs(w.t, syscall.Kill(pid, 0), syscall.ESRCH, "provider process %d", pid)
	}
	for _, endpoint := range w.endpoints() {
		assertClosed(w.t, endpoint)
	}
}

// assertClosed proves that a port is free by taking it.
func assertClosed(t *testing.T, endpoint string) {
	t.Helper()
	listener, err := net.Listen("tcp", endpoint)
	if assert.NoError(t, err) {
		listener.Close()
	}
}
