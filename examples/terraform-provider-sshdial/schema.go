package main

import (
	"maps"
	"net"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// connection holds the arguments that both resources take, named as in Terraform's connection block.
type connection struct {
	URI     types.String `tfsdk:"uri"`
	Agent   types.Bool   `tfsdk:"agent"`
	Timeout types.String `tfsdk:"timeout"`

	Host        types.String `tfsdk:"host"`
	Port        types.Int64  `tfsdk:"port"`
	User        types.String `tfsdk:"user"`
	Password    types.String `tfsdk:"password"`
	PrivateKey  types.String `tfsdk:"private_key"`
	Certificate types.String `tfsdk:"certificate"`
	HostKey     types.String `tfsdk:"host_key"`

	BastionHost        types.String `tfsdk:"bastion_host"`
	BastionPort        types.Int64  `tfsdk:"bastion_port"`
	BastionUser        types.String `tfsdk:"bastion_user"`
	BastionPassword    types.String `tfsdk:"bastion_password"`
	BastionPrivateKey  types.String `tfsdk:"bastion_private_key"`
	BastionCertificate types.String `tfsdk:"bastion_certificate"`
	BastionHostKey     types.String `tfsdk:"bastion_host_key"`
}

// endpoint holds what both resources export.
type endpoint struct {
	LocalEndpoint types.String `tfsdk:"local_endpoint"`
	LocalHost     types.String `tfsdk:"local_host"`
	LocalPort     types.Int64  `tfsdk:"local_port"`
}

func endpointAt(addr *net.TCPAddr) endpoint {
	return endpoint{types.StringValue(addr.String()), types.StringValue(addr.IP.String()), types.Int64Value(int64(addr.Port))}
}

// withSharedAttributes adds the attributes of connection and endpoint to a resource's own.
func withSharedAttributes(own map[string]schema.Attribute) map[string]schema.Attribute {
	all := map[string]schema.Attribute{
		"uri":     secret("`ssh://[user[:password]@]host[:port]`, in place of host, user and port. ssh_config applies to it."),
		"agent":   schema.BoolAttribute{Optional: true, Description: "Whether to offer the agent's keys. By default, if there is an agent."},
		"timeout": text("How long to keep trying a host that is booting, such as `5m`. By default there is one attempt."),

		"host":        text("The SSH server."),
		"port":        number("Its port. The default is 22."),
		"user":        text("Who logs in. The default is root."),
		"password":    secret("The user's password."),
		"private_key": secret("The text of an unencrypted private key."),
		"certificate": text("The text of a certificate for private_key."),
		"host_key":    text("The server's public key, or that of its authority. By default known_hosts must know the server."),

		"bastion_host":        text("A server through which to reach the SSH server."),
		"bastion_port":        number("The default is port."),
		"bastion_user":        text("The default is user."),
		"bastion_password":    secret("The default is password."),
		"bastion_private_key": secret("The default is private_key."),
		"bastion_certificate": text("The default is certificate, unless the bastion has a key of its own."),
		"bastion_host_key":    text("As host_key, for the bastion. By default known_hosts must know the bastion."),

		"local_endpoint": export("The `host:port` to connect to."),
		"local_host":     export("The loopback address to connect to."),
		"local_port":     schema.Int64Attribute{Computed: true, Description: "The port to connect to, which differs from run to run."},
	}
	maps.Copy(all, own)
	return all
}

func text(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Description: description}
}

func secret(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, Description: description}
}

func number(description string) schema.Attribute {
	return schema.Int64Attribute{Optional: true, Description: description}
}

func export(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, Description: description}
}
