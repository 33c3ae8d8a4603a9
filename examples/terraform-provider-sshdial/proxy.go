package main

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/sshdial/sshdial"
)

// proxyResource is sshdial_proxy. Its Close comes from sessions.
type proxyResource struct{ *sessions }

var (
	_ ephemeral.EphemeralResourceWithValidateConfig = proxyResource{}
	_ ephemeral.EphemeralResourceWithClose          = proxyResource{}
)

type proxyModel struct {
	connection
	endpoint
	HTTPURL    types.String `tfsdk:"http_url"`
	SOCKS5URL  types.String `tfsdk:"socks5_url"`
	SOCKS5HURL types.String `tfsdk:"socks5h_url"`
}

func (proxyResource) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_proxy"
}

func (proxyResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		Description: "A SOCKS5 and HTTP CONNECT proxy on loopback whose connections are made from an SSH server, as with ssh -D.",
		Attributes: withSharedAttributes(map[string]schema.Attribute{
			"http_url":    export("`http://host:port`, for clients that send CONNECT, as they do for HTTPS."),
			"socks5_url":  export("`socks5://host:port`, for Go programs, which leave names to the proxy."),
			"socks5h_url": export("`socks5h://host:port`, which makes curl and Python leave names to the proxy."),
		}),
	}
}

func (proxyResource) ValidateConfig(ctx context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	var m proxyModel
	if resp.Diagnostics = req.Config.Get(ctx, &m); !resp.Diagnostics.HasError() {
		resp.Diagnostics.Append(m.validate()...)
	}
}

func (r proxyResource) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var m proxyModel
	if resp.Diagnostics = req.Config.Get(ctx, &m); resp.Diagnostics.HasError() {
		return
	}
	// Values that were unknown at validation are known by now.
	if resp.Diagnostics.Append(m.validate()...); resp.Diagnostics.HasError() {
		return
	}
	m.endpoint = r.open(ctx, req, resp, m.connection, func(d *sshdial.Dialer) (*sshdial.Forward, error) {
		return d.ForwardProxy(ctx, loopback)
	})
	m.HTTPURL = types.StringValue("http://" + m.LocalEndpoint.ValueString())
	m.SOCKS5URL = types.StringValue("socks5://" + m.LocalEndpoint.ValueString())
	m.SOCKS5HURL = types.StringValue("socks5h://" + m.LocalEndpoint.ValueString())
	resp.Diagnostics.Append(resp.Result.Set(ctx, m)...)
}

func (m proxyModel) validate() diag.Diagnostics {
	var p problems
	p.connection(m.connection)
	return p.Diagnostics
}
