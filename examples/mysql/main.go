// Mysql queries MySQL or MariaDB through SSH, with go-sql-driver/mysql.
// The address in the DSN is the database's as the SSH server sees it.
//
//	go run -C examples ./mysql ann@bastion.example 'app@tcp(db.internal:3306)/shop?readTimeout=30s'
//	go run -C examples ./mysql ann@db.example 'ann@unix(/run/mysqld/mysqld.sock)/shop'
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/go-sql-driver/mysql"

	"github.com/sshdial/sshdial"
)

// open returns a pool whose connections are made by dial.
func open(dial sshdial.DialFunc, dsn string) (*sql.DB, error) {
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	cfg.DialFunc = dial
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func run(ctx context.Context, target string, cfg *sshdial.Config, dsn string, out io.Writer) error {
	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()
	// Log in now, so that a prompt does not count against the DSN's timeout.
	if err := d.Connect(ctx); err != nil {
		return err
	}
	db, err := open(d.DialContext, dsn)
	if err != nil {
		return err
	}
	defer db.Close()

	var version string
	if err := db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil {
		return err
	}
	fmt.Fprintln(out, version)
	return nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: mysql TARGET DSN")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
