package sshconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCheckOptionsNamesTheOptionAndTheFault(t *testing.T) {
	require.NoError(t, CheckOptions([]string{"ProxyJump=ops@gate", "UseKeychain yes", "IgnoreUnknown x", "X 1", "RefuseConnection later"}))
	for option, want := range map[string]string{
		"ProxyJmp=gate":  "sshdial: option 2: ProxyJmp: unknown keyword; did you mean ProxyJump?",
		"Zzzzzzzz=1":     "sshdial: option 2: Zzzzzzzz: unknown keyword",
		"Port":           "sshdial: option 2: Port: the value is missing",
		"BatchMode=on":   `sshdial: option 2: BatchMode: "on" is not one of yes, true, no, false`,
		"Match all":      "sshdial: option 2: Match: it can stand in a file only",
		"User a\x00b":    "sshdial: option 2 holds a NUL byte",
		"ProxyJump -oX=": "sshdial: option 2: ProxyJump: the host name starts with -, like an option",
	} {
		assert.EqualError(t, requireConfigError(t, CheckOptions([]string{"Port 22", option})), want)
	}
}

func TestANewlineInAnOptionStartsNoSecondOne(t *testing.T) {
	s := newFixture(t).settings(kvm("IdentityFile=" + Quote("a\nProxyCommand b")))
	assert.Empty(t, s.ProxyCommand)
	assert.Equal(t, "a\nProxyCommand b", s.IdentityFiles[0].Path)
}

func TestAQuotedValueIsOneWord(t *testing.T) {
	table := newIndex()
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Repeat("x", rapid.SampledFrom([]int{0, 240}).Draw(t, "padding")) +
			rapid.StringMatching(`[a =#'"\\\t\r\n\f%é]{1,12}`).Draw(t, "value")
		parsed, err := table.parseOptions([]string{"IdentityFile" + rapid.SampledFrom([]string{"=", " "}).Draw(t, "separator") + Quote(value)})
		require.NoError(t, err)
		require.Equal(t, []string{value}, parsed[0].words)
	})
}

func TestNamesThatAShellWouldActOnAreRefusedBeforeAnythingRuns(t *testing.T) {
	f := newFixture(t)
	f.write("config", "RefuseConnection read")
	for _, q := range []Query{{}, {Host: "-oProxyCommand=x"}, {Host: "a`b`"}, {Host: "a\nb"}, {Host: "kvm", User: "$(b)"}} {
		assert.NotContains(t, f.failure(q).Error(), "RefuseConnection", "%+v", q)
	}
	for _, jump := range []string{"a;b", "$(b)@a", "ssh://%60b%60@a", "%h"} {
		f.write("config", "HostName -x", "ProxyJump "+jump)
		assert.ErrorContains(t, f.failure(kvm()), "line 2: ProxyJump", jump)
	}
}

func TestAPasswordInAJumpURIIsRefusedAndNotRepeated(t *testing.T) {
	for _, uri := range []string{"ssh://ann:secret@gate", "ssh://ann:12#secret@gate", "ssh://ann:se/secret@gate", "ann:secret@gate"} {
		assert.NotContains(t, requireConfigError(t, CheckOptions([]string{"ProxyJump " + uri})).Error(), "secret")
	}
}

func TestParseForwardTakesSSHsSpecs(t *testing.T) {
	for spec, want := range map[string]Forward{
		"L8080:db:5432":           {Listen: ":8080", Target: "db:5432"},
		"L0:db:5432":              {Listen: ":0", Target: "db:5432"},
		"L:8080:db:5432":          {Listen: "*:8080", Target: "db:5432"},
		"L*:8080:/run/db":         {Listen: "*:8080", Target: "/run/db"},
		"L[::1]:8080:[fe80::1]:1": {Listen: "[::1]:8080", Target: "[fe80::1]:1"},
		"L./a:db:5432":            {Listen: "./a", Target: "db:5432"},
		`L[/a:b]:/c\:d`:           {Listen: "/a:b", Target: "/c:d"},
		"R0:localhost:80":         {Remote: true, Listen: ":0", Target: "localhost:80"},
		"R1080":                   {Remote: true, Listen: ":1080"},
		"Rhost:1080":              {Remote: true, Listen: "host:1080"},
		"D1080":                   {Listen: ":1080"},
		"D:1080":                  {Listen: "*:1080"},
		"D/a":                     {Listen: "/a"},
	} {
		got, err := ParseForward(spec[0], spec[1:])
		require.NoError(t, err, spec)
		assert.Equal(t, want, got, spec)
	}
	for spec := range strings.FieldsSeq(`L L8080 Ldb:5432 L1:db:0 L1:db:65536 L-1:db:1 La:b:1:db:1 L1:[::1:1 L1:[a]b:1 L1:db:1\ L/a:1:db:1 D1:db:1 X1`) {
		_, err := ParseForward(spec[0], spec[1:])
		_ = requireConfigError(t, err)
	}
}

func TestCmdGetsAValueAsText(t *testing.T) {
	for _, c := range []struct{ template, value, want string }{
		{`run %r`, `ann smith`, `run "ann smith"`},
		{`run "-l %r"`, `DOMAIN\ann`, `run "-l DOMAIN\ann"`},
		{`run C:\%r`, `a b\`, `run C:\\"a b\\"`},
		{`run %r`, `%PATH%`, `run ""^%"PATH"^%""`},
	} {
		got, err := expander{tokens: tokens{'r': c.value}, shell: &windowsLine{percent: "^%"}}.expand(c.template)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}
