package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
)

// absent takes "" for unset, as the connection block does. An unknown value is neither absent nor given,
// so a rule that depends on one waits for Open.
func absent(v attr.Value) bool { return v.IsNull() || v.Equal(types.StringValue("")) }
func given(v attr.Value) bool  { return !v.IsUnknown() && !absent(v) }

// problems collects what is wrong with a resource's arguments. It never repeats a secret.
type problems struct{ diag.Diagnostics }

func (p *problems) connection(c connection) {
	if absent(c.URI) && absent(c.Host) {
		p.AddError("Missing argument", "Give host or uri.")
	}
	p.exclusive("uri", c.URI, "host", c.Host)
	p.exclusive("uri", c.URI, "user", c.User)
	p.exclusive("uri", c.URI, "port", c.Port)
	if given(c.URI) {
		p.uri(c)
	}
	if given(c.Timeout) {
		if d, err := time.ParseDuration(c.Timeout.ValueString()); err != nil || d <= 0 {
			p.invalid("timeout", `Give a positive time with a unit, such as "30s" or "5m".`)
		}
	}
	p.hop(c.destination())
	if !absent(c.BastionHost) {
		bastion := c.bastion()
		if !absent(bastion.certificate) {
			bastion.privateKey = orElse(bastion.privateKey, c.PrivateKey)
		}
		p.hop(bastion)
		return
	}
	for name, value := range map[string]attr.Value{
		"bastion_port": c.BastionPort, "bastion_user": c.BastionUser, "bastion_password": c.BastionPassword,
		"bastion_private_key": c.BastionPrivateKey, "bastion_certificate": c.BastionCertificate, "bastion_host_key": c.BastionHostKey,
	} {
		p.needs(name, value, "bastion_host", c.BastionHost)
	}
}

func (p *problems) uri(c connection) {
	u, err := sshdial.ParseURI(c.URI.ValueString())
	if err != nil {
		p.check("uri", err)
		return
	}
	p.check("uri", checkSyntax(u, nil))
	param := func(name string) string { value, _ := u.Param(name); return strings.ToLower(value) }
	noVerify, _ := strconv.Atoi(param("no_verify"))
	_, hasPassword := u.Password()
	switch verify := param("known_hosts_verify"); {
	case u.Scheme() != "ssh" || strings.Trim(u.Path(), "/") != "":
		p.invalid("uri", "Give an ssh:// URI with no path.")
	case noVerify != 0 || verify == "ignore" || verify == "auto":
		p.invalid("uri", "Host keys are always checked. Remove no_verify and known_hosts_verify, and give host_key.")
	case hasPassword && given(c.Password):
		p.conflict("password", "a password in uri")
	case param("knownhosts")+param("known_hosts") != "" && given(c.HostKey):
		p.conflict("host_key", "a known_hosts file in uri")
	case strings.Contains(param("sshauth"), "agent") && c.Agent.Equal(types.BoolValue(false)):
		p.conflict("agent", "sshauth=agent in uri")
	}
}

// hop checks the arguments one by one, so that each error has its attribute.
func (p *problems) hop(h hop) {
	anyHost := sshdial.URI{}.WithHost("host")
	p.port(h.prefix+"port", h.port)
	p.needs(h.prefix+"certificate", h.certificate, h.prefix+"private_key", h.privateKey)
	if given(h.host) {
		p.check(h.prefix+"host", checkHost(h.host.ValueString()))
	}
	if given(h.user) {
		p.check(h.prefix+"user", checkSyntax(anyHost.WithUser(h.user.ValueString()), nil))
	}
	if given(h.hostKey) {
		p.check(h.prefix+"host_key", checkSyntax(anyHost, &sshdial.Config{HostKeys: []string{h.hostKey.ValueString()}}))
	}
	if given(h.privateKey) {
		p.privateKey(h)
	}
}

// privateKey refuses what a Dialer would pass over on its way to the next credential.
func (p *problems) privateKey(h hop) {
	signer, err := ssh.ParsePrivateKey([]byte(h.privateKey.ValueString()))
	_, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case encrypted:
		p.invalid(h.prefix+"private_key", "The key is encrypted. Load it with ssh-add, and leave this argument out.")
	case err != nil && strings.Contains(h.privateKey.ValueString(), "PRIVATE KEY-----"):
		// The Dialer mends a key that pasting has indented or put on one line, and says so if it cannot.
	case err != nil:
		p.invalid(h.prefix+"private_key", "This is not a private key. Give the key's text, not its path.")
	case given(h.certificate) && !certifies(h.certificate.ValueString(), signer):
		p.invalid(h.prefix+"certificate", "This is not a certificate for the private key. Give the text of its -cert.pub file.")
	}
}

func certifies(text string, signer ssh.Signer) bool {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	cert, ok := key.(*ssh.Certificate)
	return ok && ssh.FingerprintSHA256(cert.Key) == ssh.FingerprintSHA256(signer.PublicKey())
}

func checkHost(host string) error {
	if strings.ContainsAny(host, "/@") {
		return errors.New("give a host name or an IP address alone")
	}
	return checkSyntax(sshdial.URI{}.WithHost(unbracket(host)), nil)
}

// checkSyntax relies on NewFromURI, which reads no file and opens no connection.
func checkSyntax(u sshdial.URI, cfg *sshdial.Config) error {
	d, err := sshdial.NewFromURI(u, cfg)
	if err != nil {
		return err
	}
	return d.Close()
}

func (p *problems) port(name string, port types.Int64) {
	if given(port) && (port.ValueInt64() < 1 || port.ValueInt64() > 65535) {
		p.invalid(name, "Give a port from 1 to 65535.")
	}
}

func (p *problems) needs(name string, value attr.Value, otherName string, other attr.Value) {
	if given(value) && absent(other) {
		p.AddAttributeError(path.Root(name), "Missing argument", fmt.Sprintf("%s needs %s.", name, otherName))
	}
}

func (p *problems) exclusive(firstName string, first attr.Value, secondName string, second attr.Value) {
	if given(first) && given(second) {
		p.conflict(secondName, firstName)
	}
}

func (p *problems) conflict(name, with string) {
	p.AddAttributeError(path.Root(name), "Conflicting arguments", fmt.Sprintf("%s cannot be used with %s. Remove one of them.", name, with))
}

func (p *problems) check(name string, err error) {
	// The host in an *Error may be a stand-in.
	if e, ok := errors.AsType[*sshdial.Error](err); ok {
		p.invalid(name, withHint(e.Err.Error(), e.Hint))
	} else if err != nil {
		p.invalid(name, err.Error())
	}
}

func (p *problems) invalid(name, detail string) {
	p.AddAttributeError(path.Root(name), "Invalid "+name, detail)
}
