package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/link"
	"github.com/sshdial/sshdial/internal/tty"
	"github.com/sshdial/sshdial/libvirtdial"
)

func doctor(ctx context.Context, c *call) error {
	report, err := c.diagnose(ctx)
	if err != nil {
		failure := fault.At(fault.Config, "", err)
		report.Steps = []sshdial.Step{{Stage: failure.Stage, Host: failure.Host, Err: failure}}
	}
	if c.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	} else {
		text := strings.TrimPrefix(inFlags(report.String()), "\n") // a target that cannot be read has no name to head its steps
		if wantsColour(os.Stdout) {
			text = colour(text)
		}
		_, err = fmt.Print(text)
	}
	switch failure := report.Err(); {
	case err != nil, failure == nil:
		return err
	case ctx.Err() != nil, errors.Is(failure, tty.ErrInterrupted):
		return failure
	}
	return exitStatus(statusFailure)
}

// diagnose fails only when the target or the flags make no Dialer.
func (c *call) diagnose(ctx context.Context) (sshdial.Report, error) {
	u, err := c.uri()
	if err != nil {
		return sshdial.Report{}, err
	}
	if u.Scheme() != "ssh" && len(c.args) == 0 {
		d, err := libvirtdial.New(withPassword(u), c.dialerConfig())
		if err != nil {
			return sshdial.Report{}, err
		}
		c.opened = d
		return d.Diagnose(ctx), nil
	}
	d, err := c.dialer()
	if err != nil {
		return sshdial.Report{}, err
	}
	var network, addr string
	if len(c.args) > 0 {
		network, addr = link.SplitAddress(c.args[0])
	}
	return d.Diagnose(ctx, network, addr), nil
}

// withPassword is u.String with the password left in.
func withPassword(u sshdial.URI) string {
	password, given := u.Password()
	if !given {
		return u.String()
	}
	return strings.Replace(u.WithUser("").String(), "://", "://"+url.UserPassword(u.User(), password).String()+"@", 1)
}

func wantsColour(f *os.File) bool {
	// The classic Windows console prints escape codes as text.
	understood := runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != ""
	return understood && tty.IsTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// colour marks the word that begins each step of a Report's text.
func colour(text string) string {
	return strings.NewReplacer(
		"\n  ok ", "\n  \x1b[32mok\x1b[0m ",
		"\n  FAIL ", "\n  \x1b[1;31mFAIL\x1b[0m ",
		"\n  hint ", "\n  \x1b[33mhint\x1b[0m ",
	).Replace("\n" + text)[1:]
}
