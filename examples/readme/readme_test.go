// Package readme_test compiles the README's code, and checks that it is this code.
package readme_test

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/libvirtdial"
	"github.com/sshdial/sshdial/sshtest"
)

var _ = func() error {
	d, err := sshdial.New("ann@bastion.example", nil) // or a Host from ~/.ssh/config
	if err != nil {
		return err
	}
	defer d.Close()

	cfg := mysql.NewConfig()
	cfg.User, cfg.Addr, cfg.DialFunc = "app", "db.internal:3306", d.DialContext
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	return db.Ping()
}

var _ = func() error {
	d, err := libvirtdial.New("qemu+ssh://ann@kvm.example/system", nil)
	if err != nil {
		return err
	}
	defer d.Close()

	client := libvirt.NewWithDialer(d)
	return client.ConnectToURI(libvirt.ConnectURI(d.RemoteURI()))
}

var _ = func(privateKey []byte, hostKey string) (*sshdial.Dialer, error) {
	return sshdial.New("ops@10.0.0.5", &sshdial.Config{
		Isolated: true, // reads no ~/.ssh, /etc/ssh or agent
		Auth:     []sshdial.Auth{sshdial.Key(privateKey)},
		HostKeys: []string{hostKey}, // "ssh-ed25519 AAAA..." or "SHA256:..."
	})
}

var _ = func(t *testing.T) (*sshdial.Dialer, error) {
	server := sshtest.NewServer(t, nil)
	return sshdial.New(server.URI(), server.ClientConfig())
}

func TestREADMEShowsOnlyCodeThatCompiles(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	source, err := os.ReadFile("readme_test.go")
	require.NoError(t, err)
	blocks := strings.Split(string(readme), "```go\n")[1:]
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		code, _, _ := strings.Cut(block, "```")
		pieces := []string{code}
		if strings.HasPrefix(code, `"`) { // import paths, which stand among others here
			pieces = strings.Fields(code)
		}
		for _, piece := range pieces {
			assert.Contains(t, strings.ReplaceAll(string(source), "\n\t", "\n"), piece)
		}
	}
}
