// Scp uploads a file with go-scp, a library that is written on *ssh.Client. NewClient gives it the user's
// ssh_config, keys, jump hosts and host key check.
//
//	go run -C examples ./scp ann@router.example "$PWD/firmware.bin" /tmp/firmware.bin
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/bramvdbogaerde/go-scp"

	"github.com/sshdial/sshdial"
)

func run(ctx context.Context, target string, cfg *sshdial.Config, localPath, remotePath string) error {
	source, err := os.Open(localPath)
	if err != nil {
		return err
	}
	defer source.Close()

	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()
	client, err := d.NewClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()

	copier, err := scp.NewClientBySSH(client)
	if err != nil {
		return err
	}
	return copier.CopyFromFile(ctx, *source, remotePath, "0644")
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: scp TARGET LOCAL REMOTE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Args[3])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
