// Command provider-sdkv2 is a small MySQL provider for Terraform, built on SDKv2. All of its SSH support
// is ssh.go and the lines marked here. See docs/terraform.md.
package main

import (
	"context"
	"database/sql"

	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
)

type mysqlProvider struct {
	ssh sshSupport // SSH
}

func main() {
	p := new(mysqlProvider)
	defer p.ssh.Close() // SSH
	plugin.Serve(&plugin.ServeOpts{ProviderAddr: "example.com/local/mysql", ProviderFunc: p.schema})
}

func (p *mysqlProvider) schema() *schema.Provider {
	return &schema.Provider{
		Schema: map[string]*schema.Schema{
			"endpoint": {Type: schema.TypeString, Required: true, Description: "The database's `host:port`."},
			"username": {Type: schema.TypeString, Required: true},
			"password": {Type: schema.TypeString, Optional: true, Sensitive: true},
			"ssh":      p.ssh.block(), // SSH
		},
		ConfigureContextFunc: p.configure,
		DataSourcesMap: map[string]*schema.Resource{"mysql_value": {
			Description: "The one value that a query returns.",
			ReadContext: readValue,
			Schema: map[string]*schema.Schema{
				"query": {Type: schema.TypeString, Required: true},
				"value": {Type: schema.TypeString, Computed: true},
			},
		}},
	}
}

func (p *mysqlProvider) configure(_ context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
	cfg := mysql.NewConfig()
	cfg.Addr, cfg.User, cfg.Passwd = d.Get("endpoint").(string), d.Get("username").(string), d.Get("password").(string)
	if err := p.ssh.configure(d, cfg); err != nil { // SSH
		return nil, diag.FromErr(err) // SSH
	} // SSH
	return cfg, nil
}

func readValue(ctx context.Context, d *schema.ResourceData, meta any) diag.Diagnostics {
	cfg := meta.(*mysql.Config)
	if cfg.Addr == "" { // the driver would go to 127.0.0.1:3306
		return diag.Errorf("The endpoint is empty, or not known until apply.")
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return diag.FromErr(err)
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	var value string
	if err := db.QueryRowContext(ctx, d.Get("query").(string)).Scan(&value); err != nil {
		return diag.Diagnostics{{Severity: diag.Error, Summary: "The query failed", Detail: err.Error()}}
	}
	d.SetId("value")
	return diag.FromErr(d.Set("value", value))
}
