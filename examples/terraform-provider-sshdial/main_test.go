package main

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

const roleVariable = "SSHDIAL_TEST_PROVIDER"

// TestMain lets OpenTofu run the test binary as either provider, which saves linking two more.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "sshdial":
		main()
	case "mysql":
		newProvider := func() provider.Provider { return new(mysqlProvider) }
		if err := providerserver.Serve(context.Background(), newProvider, providerserver.ServeOpts{Address: "example.com/local/mysql"}); err != nil {
			log.Fatal(err)
		}
	default:
		m.Run()
	}
}
