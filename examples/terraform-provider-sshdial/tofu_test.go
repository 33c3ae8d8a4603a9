//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial/internal/rig"
)

const readsThroughTunnel = `
provider "mysql" {
  endpoint = ephemeral.sshdial_tunnel.db.local_endpoint
}
data "mysql_value" "answer" { query = "SELECT 1" }
`

// login returns the arguments that name a server, for a prefix of "" or "bastion_".
func login(prefix string, server *rig.SSHD) string {
	return fmt.Sprintf("%[1]shost = \"127.0.0.1\"\n%[1]sport = %[2]d\n%[1]suser = %[3]q\n%[1]shost_key = %[4]q\n",
		prefix, server.Port, server.User, server.HostKey.Line())
}

func tunnelTo(addr, arguments string) string {
	host, port, _ := net.SplitHostPort(addr)
	return fmt.Sprintf("ephemeral \"sshdial_tunnel\" \"db\" {\nremote_host = %q\nremote_port = %s\n%s\n}\n", host, port, arguments)
}

func TestAnotherProviderReadsThroughABastionInPlanAndAgainInApply(t *testing.T) {
	const password = "the bastion's own password"
	db, server := rig.StartMariaDB(t), rig.StartSSHD(t, rig.SSHDConfig{})
	bastion := rig.StartSSHD(t, rig.SSHDConfig{Password: password})
	w := newWorkspace(t, map[string]string{"key": string(server.Key.PEM), "password": password},
		tunnelTo(db.Addr, login("", server)+login("bastion_", bastion)+"private_key = var.key\nbastion_password = var.password")+
			fmt.Sprintf(`
provider "mysql" {
  endpoint = ephemeral.sshdial_tunnel.db.local_endpoint
  user     = %q
}
resource "terraform_data" "change" {}
data "mysql_value" "in_plan" { query = "SELECT 6 * 7" }
data "mysql_value" "in_apply" {
  query      = "SELECT 7 * 8"
  depends_on = [terraform_data.change]
}
output "in_plan" { value = data.mysql_value.in_plan.value }
output "in_apply" { value = data.mysql_value.in_apply.value }
`, db.User))

	planned := w.succeed("plan", "-out=saved")
	assert.Contains(t, planned, `in_plan = "42"`)
	assert.Contains(t, planned, "in_apply = (known after apply)")
	w.assertNothingIsLeft()

	applied := w.succeed("apply", "saved")
	assert.Contains(t, applied, `in_apply = "56"`)
	w.assertNothingIsLeft()

	assert.NotContains(t, planned+applied, "does not answer")
	assert.Equal(t, []int{2, 2}, []int{bastion.Logins(), server.Logins()}, "one login for each run")
	assert.Regexp(t, `\[DEBUG\] provider.terraform-provider-sshdial: tried:.* result=accepted`, w.read(logFile))
	keyLine := strings.Split(string(server.Key.PEM), "\n")[4]
	for name, content := range map[string]string{
		"plan": w.unzip("saved"), "state": w.read("terraform.tfstate"), "log": w.read(logFile), "output": planned + applied,
	} {
		require.Contains(t, content, "mysql", name)
		assert.NotContains(t, content, keyLine, name)
		assert.NotContains(t, content, password, name)
	}
}

func TestAProxyWhoseServerIsUnknownInPlanOpensInApply(t *testing.T) {
	db, server := rig.StartMariaDB(t), rig.StartSSHD(t, rig.SSHDConfig{})
	w := newWorkspace(t, map[string]string{"key": string(server.Key.PEM)}, fmt.Sprintf(`
resource "terraform_data" "server" { input = { uri = %q, host_key = %q } }
ephemeral "sshdial_proxy" "net" {
  uri         = terraform_data.server.output.uri
  host_key    = terraform_data.server.output.host_key
  private_key = var.key
}
provider "mysql" {
  proxy    = ephemeral.sshdial_proxy.net.socks5_url
  endpoint = %q
  user     = %q
}
data "mysql_value" "answer" {
  query      = "SELECT 6 * 7"
  depends_on = [terraform_data.server]
}
output "answer" { value = data.mysql_value.answer.value }
`, server.URI(), server.HostKey.Line(), db.Addr, db.User))

	assert.Contains(t, w.succeed("apply", "-auto-approve"), `answer = "42"`)
	assert.Equal(t, 1, server.Connections())
	w.assertNothingIsLeft()
}

func TestAnInterruptLeavesNoProcessOrPort(t *testing.T) {
	server := rig.StartSSHD(t, rig.SSHDConfig{})
	var accepted atomic.Int32
	reached, released := make(chan struct{}, 1), make(chan struct{}, 1)
	silent := rig.Serve(t, "tcp", func(conn net.Conn) {
		if accepted.Add(1) == 1 {
			return // the tunnel's probe
		}
		reached <- struct{}{}
		_, _ = io.Copy(io.Discard, conn)
		released <- struct{}{}
	})
	w := newWorkspace(t, map[string]string{"key": string(server.Key.PEM)},
		tunnelTo(silent, login("", server)+"private_key = var.key")+readsThroughTunnel)

	var output strings.Builder
	plan := w.command("plan")
	plan.Stdout, plan.Stderr = &output, &output
	require.NoError(t, plan.Start())
	exited := make(chan error, 1)
	go func() { exited <- plan.Wait() }()
	select {
	case <-reached:
	case <-exited:
		require.FailNow(t, "the plan ended early", output.String())
	}
	require.NoError(t, plan.Process.Signal(os.Interrupt))

	require.Error(t, <-exited)
	assert.Contains(t, output.String(), "Interrupt received")
	<-released
	w.assertNothingIsLeft()
}

func TestAWrongOrMissingHostKeyIsADiagnosticWithItsHint(t *testing.T) {
	server := rig.StartSSHD(t, rig.SSHDConfig{})
	w := newWorkspace(t, nil, fmt.Sprintf(`
ephemeral "sshdial_proxy" "wrong" {
  host     = "127.0.0.1"
  port     = %[1]d
  host_key = %[2]q
}
ephemeral "sshdial_proxy" "missing" {
  host = "127.0.0.1"
  port = %[1]d
}
`, server.Port, rig.NewKey(t, rig.Ed25519).Line()))

	output := w.fail("plan")
	assert.Regexp(t, `with ephemeral.sshdial_proxy.wrong, [^:]*: \d+: host_key =`, output)
	assert.Contains(t, output, "if the key was replaced on purpose, update host_key")
	assert.Contains(t, output, server.HostKey.Fingerprint()+", is unknown Hint: check that fingerprint, then pin it in host_key")
	assert.NotContains(t, output, "HostKeyAcceptNew")
	assert.Zero(t, server.Logins())
}

func TestAnUnreachableTargetIsExplainedBesideTheOtherProvidersError(t *testing.T) {
	server := rig.StartSSHD(t, rig.SSHDConfig{})
	w := newWorkspace(t, map[string]string{"key": string(server.Key.PEM)},
		tunnelTo(rig.ClosedPort(t), login("", server)+"private_key = var.key")+readsThroughTunnel)

	assert.Contains(t, w.fail("plan"), "Hint: nothing listens at that address as the server sees it")
	w.assertNothingIsLeft()
}
