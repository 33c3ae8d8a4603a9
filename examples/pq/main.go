// Pq queries PostgreSQL through SSH, with database/sql and lib/pq.
// The host in the connection string is the database's as the SSH server sees it.
//
//	go run -C examples ./pq ann@bastion.example 'postgres://app@db.internal/shop?connect_timeout=10'
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/lib/pq"

	"github.com/sshdial/sshdial"
)

// open returns a pool whose connections go through d.
func open(d *sshdial.Dialer, connString string) (*sql.DB, error) {
	connector, err := pq.NewConnector(connString)
	if err != nil {
		return nil, err
	}
	connector.Dialer(d)
	return sql.OpenDB(connector), nil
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
	db, err := open(d, connString)
	if err != nil {
		return err
	}
	defer db.Close()

	var version string
	if err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return err
	}
	fmt.Fprintln(out, version)
	return nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pq TARGET CONNSTRING")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
