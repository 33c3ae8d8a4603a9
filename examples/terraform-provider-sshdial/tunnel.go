package main

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshdial/sshdial"
)

const probeTimeout = 5 * time.Second

// tunnelResource is sshdial_tunnel. Its Close comes from sessions.
type tunnelResource struct{ *sessions }

var (
	_ ephemeral.EphemeralResourceWithValidateConfig = tunnelResource{}
	_ ephemeral.EphemeralResourceWithClose          = tunnelResource{}
)

type tunnelModel struct {
	connection
	endpoint
	RemoteHost   types.String `tfsdk:"remote_host"`
	RemotePort   types.Int64  `tfsdk:"remote_port"`
	RemoteSocket types.String `tfsdk:"remote_socket"`
}

func (tunnelResource) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_tunnel"
}

func (tunnelResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "A loopback port that leads to one address behind an SSH server, as with ssh -L.",
		Attributes: withSharedAttributes(map[string]schema.Attribute{
			"remote_host":   text("The target, as the SSH server knows it."),
			"remote_port":   number("The target's port."),
			"remote_socket": text("A Unix socket on the SSH server, in place of remote_host and remote_port."),
		}),
	}
}

func (tunnelResource) ValidateConfig(ctx context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	var m tunnelModel
	if resp.Diagnostics = req.Config.Get(ctx, &m); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(m.validate()...)
	}
}

func (r tunnelResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m tunnelModel
	if resp.Diagnostics = req.Config.Get(ctx, &m); resp.Diagnostics.HasError() {
		return
	}
	// Values that were unknown at validation are known by now.
	if resp.Diagnostics.Append(m.validate()...); resp.Diagnostics.HasError() {
		return
	}
	m.endpoint = r.open(ctx, req, resp, m.connection, func(d *sshdial.Dialer) (*sshdial.Forward, error) {
		resp.Diagnostics.Append(m.probe(ctx, d))
		_, target := m.target()
		return d.ForwardLocal(ctx, loopback, target)
	})
	resp.Diagnostics.Append(resp.Result.Set(ctx, m)...)
}

func (m tunnelModel) validate() diag.Diagnostics {
	var p problems
	p.connection(m.connection)
	p.exclusive("remote_socket", m.RemoteSocket, "remote_host", m.RemoteHost)
	p.exclusive("remote_socket", m.RemoteSocket, "remote_port", m.RemotePort)
	p.port("remote_port", m.RemotePort)
	if absent(m.RemoteSocket) && (absent(m.RemoteHost) || absent(m.RemotePort)) {
		p.AddError("Missing argument", "Give remote_host and remote_port, or remote_socket.")
	}
	if given(m.RemoteHost) {
		p.check("remote_host", checkHost(m.RemoteHost.ValueString()))
	}
	if given(m.RemoteSocket) && !strings.HasPrefix(m.RemoteSocket.ValueString(), "/") {
		p.invalid("remote_socket", "Give the socket's whole path, beginning with a slash.")
	}
	return p.Diagnostics
}

func (m tunnelModel) target() (network, addr string) {
	if given(m.RemoteSocket) {
		return "unix", m.RemoteSocket.ValueString()
	}
	return "tcp", net.JoinHostPort(unbracket(m.RemoteHost.ValueString()), strconv.FormatInt(m.RemotePort.ValueInt64(), 10))
}

// probe tries the target once. Later, the other provider would see a bare reset, and OpenTofu would
// skip Close, the only other chance to say why. A target that is down may be started by this very run.
func (m tunnelModel) probe(ctx context.Context, d *sshdial.Dialer) diag.Diagnostic {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	network, addr := m.target()
	conn, err := d.DialContext(ctx, network, addr)
	if err == nil {
		_ = conn.Close()
		return nil
	}
	blamed := path.Root("remote_host")
	if network == "unix" {
		blamed = path.Root("remote_socket")
	}
	if errors.Is(err, sshdial.ErrForwardingDenied) {
		return diag.NewAttributeErrorDiagnostic(blamed, "The SSH server does not forward", describe(err, ""))
	}
	return diag.NewAttributeWarningDiagnostic(blamed, "The tunnel's target does not answer", describe(err, ""))
}
