package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

// An openForward is a spec that is listening.
type openForward struct {
	sshconfig.Forward
	running *sshdial.Forward
}

func forward(ctx context.Context, c *call) error {
	c.console.heals = true
	child, err := localCommand(c.args)
	if err != nil {
		return err
	}
	d, settings, err := c.dialerAndSettings(ctx)
	if err != nil {
		return err
	}
	specs, err := chooseForwards(c.forwards, settings)
	if err != nil {
		return err
	}
	var (
		forwards []openForward
		listing  strings.Builder
	)
	for _, spec := range specs {
		t, err := startForward(ctx, d, spec)
		if err != nil {
			return err
		}
		f := openForward{spec, t}
		forwards = append(forwards, f)
		fmt.Fprintln(&listing, f)
	}
	if err := ctx.Err(); err != nil {
		return err // a command started now would miss that Ctrl-C
	}
	if child != nil {
		fmt.Fprint(os.Stderr, listing.String())
		return c.runBeside(child, d, forwards)
	}
	if _, err := fmt.Print(listing.String()); err != nil {
		return err
	}
	return serve(ctx, forwards)
}

// chooseForwards returns the flags' forwards and then ssh_config's, each once unless it asks for a free port.
func chooseForwards(given []sshconfig.Forward, settings *sshconfig.Settings) (specs []sshconfig.Forward, _ error) {
	if settings.ClearAllForwardings {
		return nil, usageError("ClearAllForwardings leaves nothing to forward")
	}
	for _, spec := range slices.Concat(given, settings.Forwards) {
		if settings.GatewayPorts && !spec.Remote && strings.HasPrefix(spec.Listen, ":") {
			spec.Listen = "*" + spec.Listen
		}
		if strings.HasSuffix(spec.Listen, ":0") || !slices.Contains(specs, spec) {
			specs = append(specs, spec)
		}
	}
	if specs == nil {
		return nil, usageError("nothing to forward: give -L, -R or -D, or a host that has forwards in ssh_config")
	}
	return specs, nil
}

func startForward(ctx context.Context, d *sshdial.Dialer, spec sshconfig.Forward) (*sshdial.Forward, error) {
	switch {
	case spec.Remote && spec.Target == "":
		return d.ForwardRemoteProxy(ctx, spec.Listen)
	case spec.Remote:
		return d.ForwardRemote(ctx, spec.Listen, spec.Target)
	case spec.Target == "":
		return d.ForwardProxy(ctx, spec.Listen)
	}
	return d.ForwardLocal(ctx, spec.Listen, spec.Target)
}

// serve waits for a signal, which is the ordinary way to end, or for a forward that will not come back.
func serve(ctx context.Context, forwards []openForward) error {
	stopped := make(chan error, len(forwards))
	for _, f := range forwards {
		go func() { stopped <- f.running.Wait(ctx) }()
	}
	if err := <-stopped; ctx.Err() == nil {
		return err
	}
	return exitStatus(0)
}

func (f openForward) kind() string {
	switch {
	case f.Remote:
		return "remote"
	case f.Target == "":
		return "proxy"
	}
	return "local"
}

// String is the forward's line in the listing.
func (f openForward) String() string {
	target := f.Target
	if target == "" {
		target = "*"
	}
	return fault.Escape(fmt.Sprintf("%s %s -> %s", f.kind(), f.running.Addr(), target))
}
