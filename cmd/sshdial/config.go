package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/hostkey"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/sshconfig"
	"github.com/sshdial/sshdial/internal/urisyntax"
)

func config(ctx context.Context, c *call) error {
	// Making a Dialer refuses what the other verbs would refuse. It reads no file.
	if _, err := c.dialer(); err != nil {
		return err
	}
	u, err := c.uri()
	if err != nil {
		return err
	}
	options, err := paramOptions(u)
	if err != nil {
		return err
	}
	// Only the destination is resolved: like ssh -G, this works when a jump host's settings are broken.
	settings, err := sshconfig.Resolve(ctx, sshconfig.Query{
		Host: u.Host(), User: u.User(), Port: u.Port(),
		Options: append(options, c.allOptions()...), File: c.configFile, Log: c.log(),
	})
	if err != nil {
		return fault.At(fault.Config, route.Name(u.Host(), u.Port()), err)
	}
	_, err = fmt.Print(settings.Dump())
	return err
}

// paramOptions says in ssh_config's words what a URI's parameters ask for.
func paramOptions(u sshdial.URI) (options []string, _ error) {
	var query urisyntax.Query
	for _, name := range route.ParamNames() {
		if value, given := u.Param(name); given {
			query = query.With(name, value)
		}
	}
	var r route.Request
	if err := r.ReadParams(query, true); err != nil {
		return nil, err
	}
	for _, key := range r.URI.Auth {
		options = append(options, "IdentityFile="+literal(key.Path))
	}
	if policy := r.URI.Policy; policy != nil {
		word := map[hostkey.Policy]string{hostkey.Ask: "ask", hostkey.AcceptNew: "accept-new", hostkey.Ignore: "no"}[*policy]
		options = append(options, "StrictHostKeyChecking="+word)
		if *policy == hostkey.Ignore {
			options = append(options, "UserKnownHostsFile=none", "GlobalKnownHostsFile=none")
		}
	}
	var files, methods []string
	for _, path := range r.URI.KnownHosts {
		files = append(files, literal(path))
	}
	if files != nil {
		options = append(options, "UserKnownHostsFile="+strings.Join(files, " "))
	}
	for _, method := range r.Order {
		if method == "agent" || method == "privkey" {
			method = "publickey"
		}
		if !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	if methods != nil {
		options = append(options, "PreferredAuthentications="+strings.Join(methods, ","))
	}
	if r.NoTTY {
		options = append(options, "BatchMode=yes")
	}
	return options, nil
}
