// Cli is a small tool that looks after a service on a remote host. It shows a program that keeps a
// Dialer in its own struct, and app_test.go shows how to test such a program with sshtest.
//
//	go run -C examples ./cli ann@web.example health localhost:8080
//	go run -C examples ./cli ann@web.example restart nginx
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/sshdial/sshdial"
)

const usage = "usage: cli TARGET (health HOST:PORT | restart UNIT)"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal(usage)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(target, verb, argument string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	a, err := newApp(target, &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Stdout)
	if err != nil {
		return err
	}
	defer a.Close()
	return a.do(ctx, verb, argument)
}
