package main

import (
	"github.com/go-sql-driver/mysql"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/sshdial/sshdial/connection"
)

type sshSupport struct{ connection.Pool }

func (*sshSupport) block() *schema.Schema {
	fields := map[string]*schema.Schema{}
	for _, a := range connection.Arguments() {
		fields[a.Name] = &schema.Schema{Type: schema.TypeString, Optional: true, Sensitive: a.Sensitive, Description: a.Description}
	}
	return &schema.Schema{Type: schema.TypeList, Optional: true, MaxItems: 1, Elem: &schema.Resource{Schema: fields}}
}

func (s *sshSupport) configure(d *schema.ResourceData, cfg *mysql.Config) error {
	if args := connection.FromSDKv2(d.GetRawConfig().GetAttr("ssh")); args != nil {
		cfg.DialFunc = s.DialFunc(args) // logs in when the driver first dials
		return args.Validate()
	}
	return nil
}
