// Sftp uploads a file or a folder with package transfer, and names each file as it begins to arrive.
// A relative remote path starts at the user's home.
//
//	go run -C examples ./sftp ann@web.example "$PWD/site" site
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/transfer"
)

func run(ctx context.Context, target string, cfg *sshdial.Config, localPath, remotePath string, out io.Writer) error {
	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()

	named := map[string]bool{} // calls of Progress come one at a time, so this needs no lock
	return transfer.Upload(ctx, d, localPath, remotePath, &transfer.Options{
		Progress: func(p transfer.Progress) {
			if !named[p.Path] {
				named[p.Path] = true
				fmt.Fprintf(out, "%q (%d of %d bytes)\n", p.Path, p.Done, p.Total)
			}
		},
	})
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: sftp TARGET LOCAL REMOTE")
	}
	// Ctrl-C ends the context, so that the transfer removes its temporary files.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Args[3], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
