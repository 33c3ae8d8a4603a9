package rig

import (
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// Agent is a real ssh-agent. After Stop its socket is gone, and after Start it holds no keys.
type Agent struct {
	*daemon

	Socket string // the value for SSH_AUTH_SOCK

	openSSH OpenSSH
}

// StartAgent starts the system's ssh-agent.
func StartAgent(t testing.TB) *Agent {
	t.Helper()
	return SystemOpenSSH(t).StartAgent(t)
}

// StartAgent starts this installation's ssh-agent.
func (o OpenSSH) StartAgent(t testing.TB) *Agent {
	t.Helper()
	dir := Dir(t)
	a := &Agent{Socket: filepath.Join(dir, "agent"), openSSH: o}
	a.daemon = newDaemon(t, launch{
		Args:       []string{o.Path("ssh-agent"), "-D", "-a", a.Socket},
		Env:        []string{"HOME=" + dir},
		Dir:        dir,
		StopSignal: syscall.SIGTERM,
	}, "Agent pid")
	a.Start()
	return a
}

// Add loads an unencrypted key and its certificate, if it has one. The flags go to ssh-add.
func (a *Agent) Add(key Key, flags ...string) {
	a.t.Helper()
	mustRun(a.t, a.Command(slices.Concat(flags, []string{key.Path})...))
}

// Command prepares ssh-add to talk to this agent.
func (a *Agent) Command(args ...string) *exec.Cmd {
	a.t.Helper()
	cmd := a.openSSH.Command(a.t, a.launch.Dir, "ssh-add", args...)
	cmd.Env = append(cmd.Env, "SSH_AUTH_SOCK="+a.Socket)
	return cmd
}
