//go:build unix

package main

import (
	"testing"

	"github.com/sshdial/sshdial/examples/internal/tofutest"
)

func TestMain(m *testing.M) { tofutest.Main(m, map[string]func(){"mysql": main}) }

func TestTheProviderReachesItsDatabaseThroughSSH(t *testing.T) { tofutest.CheckDatabaseProvider(t) }
