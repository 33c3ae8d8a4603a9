package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
)

// hop holds the arguments for one SSH server.
type hop struct {
	prefix string // of its attributes' names

	uri, host, user, password, privateKey, certificate, hostKey types.String

	port  types.Int64
	agent types.Bool
}

// hops returns the servers in the order in which they are reached.
func (c connection) hops() []hop {
	if given(c.BastionHost) {
		return []hop{c.bastion().inheriting(c.destination()), c.destination()}
	}
	return []hop{c.destination()}
}

func (c connection) destination() hop {
	return hop{
		uri: c.URI, host: c.Host, port: c.Port, user: c.User, password: c.Password,
		privateKey: c.PrivateKey, certificate: c.Certificate, hostKey: c.HostKey, agent: c.Agent,
	}
}

func (c connection) bastion() hop {
	return hop{
		prefix: "bastion_", host: c.BastionHost, port: c.BastionPort, user: c.BastionUser, password: c.BastionPassword,
		privateKey: c.BastionPrivateKey, certificate: c.BastionCertificate, hostKey: c.BastionHostKey, agent: c.Agent,
	}
}

// inheriting fills in a bastion's defaults from the destination. The host key is never one of them.
func (h hop) inheriting(from hop) hop {
	u := from.address()
	if password, _ := u.Password(); password != "" {
		from.password = types.StringValue(password)
	}
	h.user = orElse(h.user, types.StringValue(u.User()))
	h.port = orElse(h.port, types.Int64Value(int64(u.Port())))
	h.password = orElse(h.password, from.password)
	if absent(h.privateKey) {
		h.privateKey, h.certificate = from.privateKey, orElse(h.certificate, from.certificate)
	}
	return h
}

func orElse[V attr.Value](value, fallback V) V {
	if absent(value) {
		return fallback
	}
	return value
}

// address expects arguments that have been validated.
func (h hop) address() sshdial.URI {
	if given(h.uri) {
		u, _ := sshdial.ParseURI(h.uri.ValueString())
		return u
	}
	return sshdial.URI{}.WithHost(unbracket(h.host.ValueString())).
		WithUser(cmp.Or(h.user.ValueString(), "root")).WithPort(int(h.port.ValueInt64()))
}

func unbracket(host string) string { return strings.Trim(host, "[]") }

func (h hop) config() *sshdial.Config {
	cfg := &sshdial.Config{HostKeyPolicy: sshdial.HostKeyStrict, HostKeys: pins(h.hostKey.ValueString())}
	if given(h.privateKey) {
		key := sshdial.Key([]byte(h.privateKey.ValueString()))
		cfg.Auth = append(cfg.Auth, key.WithCertificate([]byte(h.certificate.ValueString())))
	}
	if given(h.password) {
		cfg.Auth = append(cfg.Auth, sshdial.Password(h.password.ValueString()))
	}
	if absent(h.uri) {
		// As in a connection block, neither ssh_config nor the keys in ~/.ssh have a say.
		cfg.Isolated = true
		cfg.KnownHostsFiles = []string{"~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"}
	}
	switch {
	case h.agent.ValueBool(), h.agent.IsNull() && cfg.Isolated && os.Getenv("SSH_AUTH_SOCK") != "":
		cfg.Auth = append(cfg.Auth, sshdial.Agent(""))
	case given(h.agent):
		cfg.Options = []string{"IdentityAgent=none"}
	}
	return cfg
}

// pins trusts a bare public key both as the host's and as its authority's, as a connection block does.
func pins(hostKey string) (list []string) {
	for line := range strings.Lines(hostKey) {
		list = append(list, line)
		key, _, before, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if _, isCert := key.(*ssh.Certificate); err == nil && len(before) == 0 && !isCert {
			// An authority makes a server show a certificate first, which may be for another of its keys.
			// With a fingerprint among the pins, the Dialer then asks for the rest.
			list = append(list, "@cert-authority * "+string(ssh.MarshalAuthorizedKey(key)), ssh.FingerprintSHA256(key))
		}
	}
	return list
}
