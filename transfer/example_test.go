package transfer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
	"github.com/sshdial/sshdial/transfer"
)

func ExampleDownload() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	// A server in this process stands for the real one.
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	srv, err := sshtest.Start(&sshtest.Config{SFTPDir: dir})
	check(err)
	defer srv.Close()

	d, err := sshdial.New(srv.URI(), srv.ClientConfig())
	check(err)
	defer d.Close()

	ctx := context.Background()
	check(transfer.WriteFile(ctx, d, "app.conf", strings.NewReader("port = 80\n"), 0o644))
	check(transfer.Download(ctx, d, "app.conf", filepath.Join(dir, "copy.conf"), &transfer.Options{
		Progress: func(p transfer.Progress) { fmt.Printf("%q: %d of %d bytes\n", p.Path, p.Done, p.Total) },
	}))
	// Output: "app.conf": 10 of 10 bytes
}
