package sshtest_test

import (
	"context"
	"fmt"
	"os"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func Example() {
	// In a test, sshtest.NewServer(t, cfg) checks the error and closes the server.
	srv, err := sshtest.Start(&sshtest.Config{
		Exec: func(_ context.Context, c sshdial.Command) int {
			fmt.Fprintln(c.Stdout, "the server ran", c.Line)
			return 0
		},
	})
	if err != nil {
		panic(err)
	}
	defer srv.Close()

	d, err := sshdial.New(srv.URI(), srv.ClientConfig())
	if err != nil {
		panic(err)
	}
	defer d.Close()

	for _, line := range []string{"uptime", "df"} {
		if err := d.Run(context.Background(), sshdial.Command{Line: line, Stdout: os.Stdout}); err != nil {
			panic(err)
		}
		srv.DropConnections()
	}
	fmt.Println("logins:", srv.Handshakes())
	// Output:
	// the server ran uptime
	// the server ran df
	// logins: 2
}
