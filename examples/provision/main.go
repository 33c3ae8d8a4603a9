// Provision sets up a new host with a key that exists only in memory: it waits for the host to boot,
// uploads a script and runs it. It prints the public key, which a real tool would hand to its cloud's API.
//
//	go run -C examples ./provision root@192.0.2.10 "$PWD/setup.sh"
package main

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/transfer"
)

const bootTime = 5 * time.Minute

func newKey() (ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}

func provision(ctx context.Context, target string, key ssh.Signer, script io.Reader, out, progress io.Writer) error {
	d, err := sshdial.New(target, &sshdial.Config{
		Auth:     []sshdial.Auth{sshdial.Signer(key)},
		Isolated: true, // a cloud reuses addresses, so ~/.ssh/known_hosts would soon be wrong
		// This trusts the first key that the host shows. Where the cloud reports that key, set HostKeys instead.
		HostKeyPolicy: sshdial.HostKeyAcceptNew,
		Logger:        slog.New(slog.NewTextHandler(progress, nil)),
	})
	if err != nil {
		return err
	}
	defer d.Close()

	booting, cancel := context.WithTimeout(ctx, bootTime)
	defer cancel()
	if err := d.WaitReady(booting); err != nil {
		return err
	}
	// Piped straight to sh, a script that was cut short would run as far as it went. This one arrives whole or not at all.
	if err := transfer.WriteFile(ctx, d, "provision.sh", script, 0o700); err != nil {
		return fmt.Errorf("uploading the script: %w", err)
	}
	if err := d.Run(ctx, sshdial.Command{Line: "./provision.sh", Stdout: out, Stderr: progress}); err != nil {
		return fmt.Errorf("running the script: %w", err)
	}
	return nil
}

func run(target, scriptPath string) error {
	script, err := os.Open(scriptPath)
	if err != nil {
		return err
	}
	defer script.Close()
	key, err := newKey()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Put this line in the host's authorized_keys:\n%s", ssh.MarshalAuthorizedKey(key.PublicKey()))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return provision(ctx, target, key, script, os.Stdout, os.Stderr)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: provision TARGET SCRIPT")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
