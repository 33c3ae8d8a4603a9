package remote

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestIdentifyGoesByTheSoftwaresOwnName(t *testing.T) {
	for version, want := range map[string]Server{
		"SSH-2.0-OpenSSH_9.2p1 Debian-2":  {Software: OpenSSH},
		"SSH-1.99-OpenSSH_3.9":            {Software: OpenSSH},
		"SSH-2.0-OpenSSH_for_Windows_9.5": {Software: OpenSSH, Windows: true},
		"SSH-2.0-dropbear_2022.83":        {Software: Dropbear},
		"SSH-2.0-tinyssh_20230101 abc":    {Software: TinySSH},
		"SSH-2.0-Go":                      {Software: GoCrypto},
		"SSH-2.0-GoAnywhere":              {},
		"SSH-2.0-Gateway like OpenSSH_9":  {},
		"":                                {},
	} {
		want.Version = version
		assert.Equal(t, want, Identify(version))
	}
}

func TestOnlyRealTrafficExplainsALatePing(t *testing.T) {
	const waited = 10 * time.Second
	for now, explains := range map[Traffic]bool{
		{}:                                    false,
		{Received: 500}:                       false,
		{Received: 100 << 10}:                 true,
		{Received: 500, AheadOfPing: 1 << 20}: true,
		{AheadOfPing: 1 << 20}:                false,
	} {
		assert.Equal(t, explains, now.ExplainsDelay(Traffic{}, waited, waited), "%+v", now)
	}
}
