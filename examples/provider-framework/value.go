package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
)

// valueSource is the data source mysql_value.
type valueSource struct{ provider *mysqlProvider }

func (valueSource) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "mysql_value"
}

func (valueSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema.Description = "The one value that a query returns."
	resp.Schema.Attributes = map[string]schema.Attribute{
		"query": schema.StringAttribute{Required: true},
		"value": schema.StringAttribute{Computed: true},
	}
}

func (s valueSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m struct {
		Query string  `tfsdk:"query"`
		Value *string `tfsdk:"value"`
	}
	if resp.Diagnostics = req.Config.Get(ctx, &m); resp.Diagnostics.HasError() {
		return
	}
	var err error
	if m.Value, err = query(ctx, s.provider.cfg, m.Query); err != nil {
		resp.Diagnostics.AddError("The query failed", err.Error())
		return
	}
	resp.Diagnostics = resp.State.Set(ctx, m)
}

func query(ctx context.Context, cfg *mysql.Config, text string) (value *string, _ error) {
	if cfg.Addr == "" { // the driver would go to 127.0.0.1:3306
		return nil, errors.New("the endpoint is empty, or not known until apply")
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	err = db.QueryRowContext(ctx, text).Scan(&value)
	return value, err
}
