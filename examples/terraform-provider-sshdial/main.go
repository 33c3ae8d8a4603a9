// Command terraform-provider-sshdial gives Terraform and OpenTofu SSH tunnels and proxies as ephemeral
// resources, so that other providers can reach private services. See docs/terraform.md.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

const address = "example.com/local/sshdial"

func main() {
	p := new(sshProvider)
	err := providerserver.Serve(context.Background(), func() provider.Provider { return p }, providerserver.ServeOpts{Address: address})
	_ = p.forwards.pool.Close() // Terraform has stopped listening, so there is nobody to tell
	if err != nil {
		log.Fatal(err)
	}
}

// sshProvider takes no arguments: each resource says where it connects.
type sshProvider struct{ forwards forwards }

var _ provider.ProviderWithEphemeralResources = (*sshProvider)(nil)

func (*sshProvider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "sshdial"
}

func (p *sshProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{
		func() ephemeral.EphemeralResource { return tunnelResource{&p.forwards} },
		func() ephemeral.EphemeralResource { return proxyResource{&p.forwards} },
	}
}

func (*sshProvider) Schema(context.Context, provider.SchemaRequest, *provider.SchemaResponse) {}

func (*sshProvider) Configure(context.Context, provider.ConfigureRequest, *provider.ConfigureResponse) {
}

func (*sshProvider) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (*sshProvider) Resources(context.Context) []func() resource.Resource { return nil }
