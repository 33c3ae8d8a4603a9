package libvirtdial

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/urisyntax"
)

// A libvirtURI is a URI with libvirt's defaults filled in. An empty parameter counts as unstated.
type libvirtURI struct {
	sshdial.URI
	driver, transport string
	remoteName        string
	session           bool // the daemon is the user's own
	mode, proxy       string
}

func parseURI(text string) (u libvirtURI, err error) {
	if !strings.Contains(text, "://") {
		return u, configError("bad URI: it has no driver", "write driver[+transport]://[user@][host]/path, as in qemu+ssh://ann@kvm/system")
	}
	if u.URI, err = sshdial.ParseURI(text); err != nil {
		return u, err
	}
	if err := cmp.Or(u.readScheme(), u.readParams()); err != nil {
		return u, err
	}
	u.session, u.remoteName = u.Path() == "/session", u.param("name")
	if u.remoteName == "" && u.driver != "remote" {
		u.remoteName = u.driver + "://" + (&url.URL{Path: u.Path()}).EscapedPath() + daemonQuery(text)
	}
	// virt-ssh-helper picks the daemon by the name, so every way over SSH must.
	if named, err := url.Parse(u.param("name")); err == nil && named.Scheme != "" && u.isSSH() {
		u.driver, _, _ = strings.Cut(named.Scheme, "+")
		u.session = named.Path == "/session"
	}
	return u, nil
}

func (u *libvirtURI) readScheme() error {
	var stated bool
	u.driver, u.transport, stated = strings.Cut(u.Scheme(), "+")
	isTransport := route.IsSSH(u.driver) || slices.Contains([]string{"unix", "tcp", "tls", "ext"}, u.driver)
	hasNoDaemon := slices.Contains([]string{"esx", "gsx", "vpx", "hyperv"}, u.driver) || u.Path() == "/embed"
	switch {
	case !stated && isTransport:
		return configError("the URI names a transport and no driver", "put the driver first, as in qemu+"+u.driver+"://")
	case !stated && hasNoDaemon:
		return configError("this URI has no daemon: its driver runs inside libvirt's C library", "use a client that links that library")
	case !stated && u.Host() == "":
		u.transport = "unix"
	case !stated:
		u.transport = "tls"
	}
	switch {
	case u.transport == "unix" && (u.Host() != "" || u.Port() != 0):
		return configError("the transport unix takes no host", "write three slashes, as in qemu+unix:///system, or use +ssh for another machine")
	case u.transport == "unix", u.transport == "ext":
	case !u.isSSH() && u.transport != "tcp" && u.transport != "tls":
		return configError(fmt.Sprintf("unknown transport %q", u.transport), "the known ones are ssh, libssh, libssh2, sshcmd, unix, tcp, tls and ext")
	case u.Host() == "":
		password, given := u.Password()
		if u.URI = u.WithHost("localhost"); given {
			u.URI = u.WithPassword(password)
		}
	}
	return nil
}

// sshInstead is the remedy for someone who meant SSH, as terraform-provider-libvirt's users do by driver://host.
func (u libvirtURI) sshInstead() string {
	remedy := "write " + u.driver + "+ssh:// to go through SSH"
	if u.impliesTLS() {
		remedy += " (" + u.driver + ":// with a host means TLS, as it does to virsh)"
	}
	return remedy
}

func (u libvirtURI) impliesTLS() bool {
	return u.transport == "tls" && !strings.Contains(u.Scheme(), "+")
}

func (u libvirtURI) isSSH() bool { return route.IsSSH(u.transport) }

// runsProgram reports whether the connection is a local program's input and output.
func (u libvirtURI) runsProgram() bool {
	return u.transport == "ext" || u.param("command") != "" && (u.transport == "ssh" || u.transport == "sshcmd")
}

func (u libvirtURI) param(name string) string {
	value, _ := u.Param(name)
	return value
}

func (u libvirtURI) query() urisyntax.Query { return urisyntax.Query(u.URL().RawQuery) }

func (u libvirtURI) hostName() string {
	if u.Host() == "" && u.transport != "" {
		return "localhost"
	}
	return route.Name(u.Host(), u.Port())
}

// daemonQuery returns the parameters that are not the client's. It reads them from text, which is known
// to parse, because the daemon gets their case and their duplicates as they were written.
func daemonQuery(text string) string {
	_, query, _ := strings.Cut(strings.TrimSpace(text), "?")
	recode := func(part string) string {
		part, _ = url.PathUnescape(part)
		return strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
	}
	var kept []string
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		if name = recode(name); name != "" && !slices.Contains(clientParams(), strings.ToLower(name)) {
			kept = append(kept, name+"="+recode(value))
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return "?" + strings.Join(kept, "&")
}

// choice reads a parameter that is one of values, the first of which is the default.
func (u libvirtURI) choice(name string, values ...string) (string, error) {
	value := strings.ToLower(cmp.Or(u.param(name), values[0]))
	if !slices.Contains(values, value) {
		return "", configError(fmt.Sprintf("unknown %s value %q", name, fault.Clip(value, 40)), "the known ones are "+strings.Join(values, ", "))
	}
	return value, nil
}
