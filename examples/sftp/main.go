// Sftp uploads a file, with pkg/sftp over the server's sftp subsystem.
// A relative remote path starts at the user's home.
//
//	go run -C examples ./sftp ann@web.example "$PWD/site.tar" site.tar
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/pkg/sftp"

	"github.com/sshdial/sshdial"
)

func upload(ctx context.Context, d *sshdial.Dialer, localPath, remotePath string) error {
	source, err := os.Open(localPath)
	if err != nil {
		return err
	}
	defer source.Close()

	conn, err := d.DialSubsystem(ctx, "sftp")
	if err != nil {
		return err
	}
	defer conn.Close()
	// The conn outlives ctx, and pkg/sftp takes none, so closing it is how a transfer is cancelled.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	client, err := sftp.NewClientPipe(conn, conn, sftp.UseConcurrentWrites(true))
	if err != nil {
		return err
	}
	defer client.Close()

	destination, err := client.Create(remotePath)
	if err != nil {
		return fmt.Errorf("creating %s: %w", remotePath, err)
	}
	_, err = destination.ReadFrom(source)
	return errors.Join(err, destination.Close())
}

func run(ctx context.Context, target string, cfg *sshdial.Config, localPath, remotePath string) error {
	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()
	return upload(ctx, d, localPath, remotePath)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: sftp TARGET LOCAL REMOTE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Args[3])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
