// Fleet runs one command on host after host, all behind one connection to a bastion.
// It asks on the terminal whether to trust each host that is new. Input goes to the command that is
// running at the time, so only the first host sees piped input.
//
//	go run -C examples ./fleet ops@bastion.example uptime core@node1 core@node2 core@node3
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/sshdial/sshdial"
)

// run goes on after a host has failed, and returns all the failures.
func run(ctx context.Context, bastion string, cfg sshdial.Config, hosts []string, command sshdial.Command) error {
	gate, err := sshdial.New(bastion, &cfg)
	if err != nil {
		return err
	}
	defer gate.Close()
	if err := gate.Connect(ctx); err != nil {
		return err
	}
	// With ProxyJump, each host's Dialer would log in to the bastion for itself.
	cfg.DialContext = gate.DialContext

	var failures []error
	for _, host := range hosts {
		fmt.Fprintln(command.Stdout, "==", host)
		if err := runOn(ctx, host, &cfg, command); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", host, err))
			if ctx.Err() != nil {
				break
			}
		}
	}
	return errors.Join(failures...)
}

func runOn(ctx context.Context, host string, cfg *sshdial.Config, command sshdial.Command) error {
	d, err := sshdial.New(host, cfg)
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
	// Run stops reading Stdin when it returns, so the next host's prompt gets the next line typed.
	command := sshdial.Command{Line: os.Args[2], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[3:], command)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
