//go:build !unix

package systemssh

import (
	"context"
	"os/exec"

	"github.com/sshdial/sshdial/internal/remote"
)

// helpers has nothing here: ssh asks on the console, and its Job Object ends it when this process dies.
type helpers struct{}

func (*login) guard(*exec.Cmd) (unguard func()) { return func() {} }

func (*login) detach(*exec.Cmd) {}

func (l *login) openLog() (*logFile, error) { return l.openPlainLog() }

func (*login) sendAnswer(string) error { return errNotOnWindows }

func (*login) startMaster(context.Context) (remote.Conn, error) { return nil, errNotOnWindows }
