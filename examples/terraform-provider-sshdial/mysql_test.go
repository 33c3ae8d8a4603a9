//go:build unix

package main

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"

	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"golang.org/x/net/proxy"
)

// endpointsFile, in the working directory, gets a line for each local address that mysqlProvider connects to.
const endpointsFile = "endpoints"

// mysqlProvider stands for a provider that knows nothing of SSH. Its data source, mysql_value, runs one query.
type mysqlProvider struct {
	Endpoint types.String `tfsdk:"endpoint"`
	User     types.String `tfsdk:"user"`
	Proxy    types.String `tfsdk:"proxy"`
}

func (*mysqlProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "mysql"
}

func (*mysqlProvider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	optional := providerschema.StringAttribute{Optional: true}
	resp.Schema.Attributes = map[string]providerschema.Attribute{"endpoint": optional, "user": optional, "proxy": optional}
}

func (p *mysqlProvider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	resp.Diagnostics = req.Config.Get(ctx, p)
}

func (*mysqlProvider) Resources(context.Context) []func() resource.Resource { return nil }

func (p *mysqlProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return mysqlValue{p} }}
}

func (p *mysqlProvider) query(ctx context.Context, query string) (value string, _ error) {
	cfg := mysql.NewConfig()
	cfg.User, cfg.Net, cfg.Addr = p.User.ValueString(), "tcp", p.Endpoint.ValueString()
	cfg.DialFunc = recordingDialer{}.DialContext
	if !p.Proxy.IsNull() {
		u, err := url.Parse(p.Proxy.ValueString())
		if err != nil {
			return "", err
		}
		socks, err := proxy.FromURL(u, recordingDialer{})
		if err != nil {
			return "", err
		}
		cfg.DialFunc = socks.(proxy.ContextDialer).DialContext
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return "", err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	err = db.QueryRowContext(ctx, query).Scan(&value)
	return value, err
}

type recordingDialer struct{}

func (d recordingDialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

func (recordingDialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	record, err := os.OpenFile(endpointsFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer record.Close()
	fmt.Fprintln(record, addr)
	return new(net.Dialer).DialContext(ctx, network, addr)
}

type mysqlValue struct{ provider *mysqlProvider }

func (mysqlValue) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "mysql_value"
}

func (mysqlValue) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Attributes = map[string]schema.Attribute{
		"query": schema.StringAttribute{Required: true},
		"value": schema.StringAttribute{Computed: true},
	}
}

func (v mysqlValue) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m struct {
		Query string  `tfsdk:"query"`
		Value *string `tfsdk:"value"`
	}
	if resp.Diagnostics = req.Config.Get(ctx, &m); resp.Diagnostics.HasError() {
		return
	}
	value, err := v.provider.query(ctx, m.Query)
	if err != nil {
		resp.Diagnostics.AddError("Query failed", err.Error())
		return
	}
	m.Value = &value
	resp.Diagnostics = resp.State.Set(ctx, m)
}
