//go:build unix

package main

import (
	"context"
	"log"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/sshdial/sshdial/examples/internal/tofutest"
)

func TestMain(m *testing.M) {
	tofutest.Main(m, map[string]func(){"sshdial": main, "mysql": func() {
		newProvider := func() provider.Provider { return new(mysqlProvider) }
		if err := providerserver.Serve(context.Background(), newProvider, providerserver.ServeOpts{Address: "example.com/local/mysql"}); err != nil {
			log.Fatal(err)
		}
	}})
}
