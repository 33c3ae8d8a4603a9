// Fleet runs one command on many hosts at once, all behind one login to a bastion. Each line of output
// starts with its host's name. It asks on the terminal for a key's passphrase, once, and about each new host.
//
//	go run -C examples ./fleet ops@bastion.example uptime core@node1 core@node2 core@node3
//
// Give "" for the bastion to leave the way to each host to ssh_config.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"

	"github.com/sshdial/sshdial"
)

// mostAtOnce bounds the commands that run at one time. The Group paces the logins by itself.
const mostAtOnce = 100

// run goes on after a host has failed, and returns all the failures.
func run(ctx context.Context, cfg *sshdial.Config, hosts []string, line string, stdout, stderr io.Writer) error {
	group, err := sshdial.NewGroup(cfg)
	if err != nil {
		return err
	}
	defer group.Close()

	var (
		workers  sync.WaitGroup
		places   = make(chan struct{}, mostAtOnce)
		failures = make([]error, len(hosts))
		screen   sync.Mutex // keeps lines whole
	)
	for i, host := range hosts {
		places <- struct{}{}
		workers.Go(func() {
			defer func() { <-places }()
			out, errs := &prefixer{to: stdout, mu: &screen, host: host}, &prefixer{to: stderr, mu: &screen, host: host}
			err := runOn(ctx, group, host, sshdial.Command{Line: line, Stdout: out, Stderr: errs})
			if err = errors.Join(err, out.flush(), errs.flush()); err != nil {
				failures[i] = fmt.Errorf("%s: %w", host, err)
			}
		})
	}
	workers.Wait()
	return errors.Join(failures...)
}

func runOn(ctx context.Context, group *sshdial.Group, host string, command sshdial.Command) error {
	d, err := group.Dialer(host)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Run(ctx, command)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: fleet BASTION COMMAND HOST...")
	}
	cfg := &sshdial.Config{Prompt: sshdial.TerminalPrompt()}
	if bastion := os.Args[1]; bastion != "" {
		cfg.Options = []string{"ProxyJump=" + bastion}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, cfg, os.Args[3:], os.Args[2], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
