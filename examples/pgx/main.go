// Pgx queries PostgreSQL through SSH, with a pgx pool.
// The host in the connection string is the database's as the SSH server sees it.
//
//	go run -C examples ./pgx ann@bastion.example postgres://app@db.internal/shop
//	go run -C examples ./pgx ann@db.example 'host=/run/postgresql user=ann dbname=shop'
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sshdial/sshdial"
)

// open returns a pool whose connections go through d.
func open(ctx context.Context, d *sshdial.Dialer, connString string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	cfg.ConnConfig.DialFunc = d.DialContext
	// pgx would resolve the name here. Leave that to the SSH server.
	cfg.ConnConfig.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		return []string{host}, nil
	}
	return pgxpool.NewWithConfig(ctx, cfg)
}

func run(ctx context.Context, target string, cfg *sshdial.Config, connString string, out io.Writer) error {
	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()
	// Log in now, so that a prompt does not count against connect_timeout.
	if err := d.Connect(ctx); err != nil {
		return err
	}
	pool, err := open(ctx, d, connString)
	if err != nil {
		return err
	}
	defer pool.Close()

	var version string
	if err := pool.QueryRow(ctx, "SELECT version()").Scan(&version); err != nil {
		return err
	}
	fmt.Fprintln(out, version)
	return nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pgx TARGET CONNSTRING")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
