package main

import (
	"testing"

	"github.com/hashicorp/go-cty/cty"
	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/connection"
)

func TestASchemaThatTheProviderHadMayHoldNumbersAndBools(t *testing.T) {
	block := cty.ListVal([]cty.Value{cty.ObjectVal(map[string]cty.Value{
		"host": cty.StringVal("cty.True"), "port": cty.NumberIntVal(2222), "agent": cty.False,
	})})
	assert.Equal(t, connection.Args{"host": "cty.True", "port": "2222", "agent": "false"}, connection.FromSDKv2(block))
}
