package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconfig"
	"github.com/sshdial/sshdial/internal/tunnel"
)

// An openForward is a spec that is listening.
type openForward struct {
	sshconfig.Forward
	*tunnel.Tunnel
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
		t, err := openTunnel(ctx, d, spec, settings)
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
		return c.runBeside(child, linkOf(d), forwards)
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

// openTunnel goes beneath the Dialer's methods, which have no remote proxy and do not tell of a stranded forward.
func openTunnel(ctx context.Context, d *sshdial.Dialer, spec sshconfig.Forward, settings *sshconfig.Settings) (_ *tunnel.Tunnel, err error) {
	open, dial, dialAnywhere := tunnel.Local, d.DialContext, d.DialContext
	if spec.Remote {
		open, dial = tunnel.Remote, tunnel.DialHere
		dialAnywhere = permitting(settings.PermitRemoteOpen, dial)
	}
	connect := tunnel.Proxy(dialAnywhere)
	if spec.Target != "" {
		if connect, err = tunnel.To(dial, spec.Target); err != nil {
			return nil, err
		}
	}
	return open(ctx, linkOf(d), spec.Listen, connect)
}

// permitting limits dial to PermitRemoteOpen, which like ssh compares names as they are written.
func permitting(permitted []string, dial tunnel.Dial) tunnel.Dial {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(addr)
		for _, entry := range []string{"any", addr, net.JoinHostPort(host, "*"), "*:" + port, "*:*"} {
			if slices.Contains(permitted, entry) {
				return dial(ctx, network, addr)
			}
		}
		return nil, fault.Worded("PermitRemoteOpen does not allow "+addr, fault.ErrForwardingDenied)
	}
}

// serve waits for a signal, which is the ordinary way to end, or for a forward that will not come back.
func serve(ctx context.Context, forwards []openForward) error {
	stranded := make(chan error, len(forwards))
	for _, f := range forwards {
		go func() { stranded <- <-f.Stranded() }()
	}
	select {
	case err := <-stranded:
		return err
	case <-ctx.Done():
		return exitStatus(0)
	}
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
	return fault.Escape(fmt.Sprintf("%s %s -> %s", f.kind(), f.Addr(), target))
}
