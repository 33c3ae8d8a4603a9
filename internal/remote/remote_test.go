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

func TestSessionsCollideOnSomeDropbearsAndOnAnyThatHidesItsRelease(t *testing.T) {
	for name, want := range map[string]bool{
		"dropbear_0.53": false, "dropbear_2020.81": false, "dropbear_2022.82": true, "dropbear_2024.85": true,
		"dropbear_2024.86": false, "dropbear": true, "OpenSSH_9.2": false,
	} {
		assert.Equal(t, want, Identify("SSH-2.0-"+name).SessionsCollide(), name)
	}
}
