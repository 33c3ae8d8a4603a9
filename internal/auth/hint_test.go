package auth

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sshdial/sshdial/internal/fault"
)

func TestTheKeychainIsSuggestedOnlyWhereSSHWouldUseIt(t *testing.T) {
	suggests := func(goos string, useKeychain bool) bool {
		return strings.Contains(fault.Advise("", passphraseRemedies(goos, useKeychain)...).Text(nil), "ssh-add --apple-load-keychain")
	}
	assert.True(t, suggests("darwin", true))
	assert.False(t, suggests("darwin", false))
	assert.False(t, suggests("linux", true))
}

func TestOnlyANewerSSHDMayAllowRSAForOneUser(t *testing.T) {
	for version, may := range map[string]bool{
		"SSH-2.0-OpenSSH_9.6p1 Ubuntu-3": true, "SSH-2.0-OpenSSH_10.5": true, "SSH-2.0-OpenSSH_for_Windows_9.8": true,
		"SSH-2.0-OpenSSH_9.2p1": false, "SSH-2.0-dropbear_2022.83": false,
	} {
		assert.Equal(t, may, errors.Is(noSignatureError(version, true), fault.ErrNeedsSystemSSH), version)
		assert.NotErrorIs(t, noSignatureError(version, false), fault.ErrNeedsSystemSSH)
	}
}
