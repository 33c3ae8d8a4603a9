package sshconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These decisions are made for Windows, and tested on every system.

func TestOnlyTheUserAndAdministratorsMayChangeAWindowsConfig(t *testing.T) {
	const (
		ann, bob, users, administrators = "S-1-5-21-1-1000", "S-1-5-21-1-1001", "S-1-5-32-545", "S-1-5-32-544"
		readAndRun, modify, all         = 0x1200a9, 0x1301bf, 0x1f01ff
	)
	for name, c := range map[string]struct {
		list   accessList
		writer string
	}{
		"as installed":          {accessList{administrators, []grant{{"S-1-5-18", all}, {administrators, all}, {users, readAndRun}}}, ""},
		"the user's own":        {accessList{ann, []grant{{ann, all}}}, ""},
		"made by another":       {accessList{bob, []grant{{users, readAndRun}}}, bob},
		"users may modify":      {accessList{administrators, []grant{{ann, all}, {users, modify}}}, users},
		"one may append":        {accessList{ann, []grant{{bob, 0x4}}}, bob},
		"one may edit the list": {accessList{ann, []grant{{bob, 0x40000}}}, bob},
	} {
		assert.Equal(t, c.writer, c.list.otherWriter(ann), name)
	}
}

func TestADriveLetterDoesNotEndAForwardsField(t *testing.T) {
	for spec, fields := range map[string][]string{
		`C:/x.sock:db:5432`:       {"C:/x.sock", "db", "5432"},
		`c:\a b\x.sock:/run/y`:    {"c:/a b/x.sock", "/run/y"},
		`/run/y:D:\x.sock`:        {"/run/y", "D:/x.sock"},
		`8080:h:80`:               {"8080", "h", "80"},
		`h:8080:[::1]:80`:         {"h", "8080", "::1", "80"},
		`[C:/x.sock]:/run/y.sock`: {"C:/x.sock", "/run/y.sock"},
	} {
		assert.Equal(t, fields, splitForward(spec, true), spec)
	}
	assert.Equal(t, []string{"C", "/x.sock"}, splitForward("C:/x.sock", false))
}

func TestATokenStaysOneArgumentOfAWindowsProxy(t *testing.T) {
	for value, line := range map[string]string{
		`fe80::1%eth0`: `t "fe80::1"%"eth0" "a fe80::1"%"eth0"`,
		`corp\ann lee`: `t "corp\ann lee" "a corp\ann lee"`,
		`corp\%OS%`:    `t "corp\\"%"OS"%"" "a corp\\"%"OS"%""`,
	} {
		got, err := expander{tokens: tokens{'r': value}, shell: &windowsLine{percent: "%"}}.expand(`t %r "a %r"`)
		require.NoError(t, err)
		assert.Equal(t, line, got)
	}
}
