// Git clones a repository with go-git, which reaches the server through a Dialer and so gets the user's
// ssh_config, keys and known_hosts. It needs no git or ssh program on this machine.
//
//	go run -C examples ./git ssh://git@code.example/srv/site.git "$PWD/site"
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/transport/client"

	"github.com/sshdial/sshdial"
)

func run(ctx context.Context, cfg *sshdial.Config, url, dir string) error {
	client.InstallProtocol("ssh", sshTransport{cfg})
	_, err := git.PlainCloneContext(ctx, dir, false, &git.CloneOptions{URL: url})
	return err
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: git URL FOLDER")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[1], os.Args[2])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
