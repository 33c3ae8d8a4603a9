//go:build unix

package sshconfig

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SSHDIAL_CONFIGS sets how many files to generate, and SSHDIAL_SEED the seed of the first.
func TestGeneratedFilesAgreeWithSSH(t *testing.T) {
	count, err := strconv.ParseUint(cmp.Or(os.Getenv("SSHDIAL_CONFIGS"), "300"), 10, 64)
	require.NoError(t, err)
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("SSHDIAL_SEED"), "1"), 10, 64)
	require.NoError(t, err)

	o := newOracle(t)
	var accepted, differed uint64
	for seed := first; seed < first+count; seed++ {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		q := g.query()
		about := fmt.Sprintf("seed %d: %+v", seed, q)
		// Each file may include those before it, so there are no loops.
		var includable []string
		for _, name := range []string{"leaf", "conf.d/b.conf", "conf.d/a.conf", "config"} {
			text := g.file(includable)
			q.File, about = o.write(name, text), about+"\n--- "+name+"\n"+text
			includable = map[string][]string{
				"leaf":          {"leaf", "~/.ssh/le?f", "%d/.ssh/leaf", "missing"},
				"conf.d/b.conf": {"leaf", "conf.d/b.conf"},
				"conf.d/a.conf": {"leaf", "conf.d/*.conf", "conf.d/[!b]*", "~/.ssh/conf.d/%h.conf", "${LAB}/../leaf"},
			}[name]
		}
		agreed, ok := o.agree(t, q, about)
		if ok {
			accepted++
		}
		if !agreed {
			differed++
			require.Less(t, differed, uint64(5), "giving up")
		}
	}
	t.Logf("%d files: ssh accepted %d and refused %d; %d differed", count, accepted, count-accepted, differed)
	require.GreaterOrEqual(t, accepted, count/2, "refusals prove little")
}

type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// among picks from options parted by |.
func (g generator) among(options string) string { return g.pick(strings.Split(options, "|")...) }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) several(separator string, item func() string) string {
	items := make([]string, 1+g.IntN(3))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (g generator) query() Query {
	q := Query{Host: g.among("a|b|kvm|KVM|kvm.lab|db1.lab.example|192.0.2.7|2001:db8::1"), Jump: g.oneIn(6)}
	if g.oneIn(4) {
		q.User = g.among("ann|bob")
	}
	if g.oneIn(4) {
		q.Port = 1 + g.IntN(65535)
	}
	for g.oneIn(3) {
		q.Options = append(q.Options, g.setting())
	}
	return q
}

func (g generator) file(includable []string) string {
	var text strings.Builder
	ending := g.pick("\n", "\n", "\r\n")
	for range g.IntN(16) {
		text.WriteString(g.pick("", "", "  ", "\t"))
		switch n := g.IntN(20); {
		case n < 3:
			text.WriteString(g.line("Host", g.several(g.pick(" ", "\t"), func() string { return g.quote(g.hostPattern()) })))
		case n < 6:
			text.WriteString(g.line("Match", g.criteria()))
		case n < 8 && len(includable) > 0:
			text.WriteString(g.line("Include", g.several(" ", func() string { return g.quote(g.pick(includable...)) })))
		case n == 8:
			text.WriteString(g.pick("", "# Host *", `#"`))
		default:
			text.WriteString(g.setting())
		}
		text.WriteString(ending)
	}
	return strings.TrimSuffix(text.String(), g.pick(ending, ""))
}

func (g generator) line(keyword, arguments string) string {
	keyword = g.pick(keyword, keyword, strings.ToLower(keyword), strings.ToUpper(keyword))
	return keyword + g.pick(" ", " ", "\t", "=", " = ", "  =") + arguments + g.pick("", "", "", " ", "\t", " # note")
}

// quote writes a word in one of the ways that leave it the same word.
func (g generator) quote(word string) string {
	cut := g.IntN(len(word) + 1)
	return g.pick(Quote(word), Quote(word), `"`+word+`"`, "'"+word+"'", Quote(word[:cut])+"'"+word[cut:]+"'", strings.ReplaceAll(word, " ", `\ `))
}

func (g generator) hostPattern() string {
	return g.pick("", "", "", "", "!") + g.among("*|*|*|a|b|?|kvm|KVM|k*m*|*.lab|*.example|db?.*|192.0.2.*|*:*|a,b|real*")
}

func (g generator) criteria() string {
	if g.oneIn(8) {
		return g.among("all|final all|canonical all|!all|!final all")
	}
	return g.several(" ", func() string {
		name, argument := g.among("host|host|Host|originalhost|user|localuser|tagged|exec|final|canonical|version|sessiontype|command|localnetwork"), ""
		switch name {
		case "final", "canonical":
			return g.pick("", "", "!") + name
		case "exec":
			argument = g.among("true|false|test %h = kvm|test %p -gt 1000|test %r = ann|test %n = %k|test x%j = xgate")
		case "user", "localuser":
			argument = g.among("*|ann|ANN|bob,ann|*,!bob|%h")
		case "tagged", "command":
			argument = g.among("*|prod|p*,dev|!dev")
		case "version":
			argument = g.among("OpenSSH_*|OpenSSH_9.*|*_10.*")
		case "sessiontype":
			return g.pick("", "!") + name + " " + g.among("shell|none|exec,subsystem") // ssh has no = form of this one
		case "localnetwork":
			argument = g.among("127.0.0.0/8|203.0.113.0/24|2001:db8::/32,127.0.0.1")
		default:
			argument = g.several(",", g.hostPattern)
		}
		return g.pick("", "", "", "!") + name + g.pick(" ", " ", "=") + g.quote(argument)
	})
}

func (g generator) path() string {
	return g.among("/|~/|%d/|/${LAB}/|/a b/") + g.several("-", func() string {
		return g.among("key|x#y|%h|%p|%r|%n|%u|%i|%k|%j|%l|%L|%C|%%|${PERCENT}")
	})
}

func (g generator) setting() string {
	if g.oneIn(150) {
		return g.among(`Port 0|Port|BatchMode maybe|User a b|Tag "open|ConnectTimeout 1x|LocalForward 1|ControlPath %z|RefuseConnection no|ProxyJump a,,b`)
	}
	names, arguments := g.namesAndArguments()
	return g.line(g.among(names), arguments)
}

// namesAndArguments returns keywords, parted by |, and arguments that suit each of them.
func (g generator) namesAndArguments() (names, arguments string) {
	word := func(options string) string { return g.quote(g.among(options)) }
	words := func(options string) string { return g.several(" ", func() string { return word(options) }) }
	path := func() string { return g.quote(g.path()) }
	listen := func() string { return g.among("8080|8081|*:8082|:8083|localhost:8084|[::1]:8085|/run/%h.sock") }
	choices := [][2]string{
		{"HostName", word("kvm|Real.example|%h.lab|real-%h|192.0.2.9|0x7f.1|2001:DB8:0::2")},
		{"User", word("ann|bob|ann smith|%h|%u-${LAB}")},
		{"Port", word("22|2222|022|ssh|65535")},
		{"Tag", word("prod|dev")},
		{"HostKeyAlias|BindAddress|BindInterface", word("alias|Alias.Two|none")},
		{"AddressFamily", word("any|inet|INET6")},
		{"CanonicalizeHostname", word("yes|no|always")},
		{"CanonicalizeMaxDots|NumberOfPasswordPrompts|ServerAliveCountMax", word("0|1|2|007")},
		{"ConnectionAttempts|RequiredRSASize", word("1024|3072")},
		{"ConnectTimeout|ServerAliveInterval", word("0|5|none|1m|2H3s|1.5")},
		{
			"BatchMode|CheckHostIP|ClearAllForwardings|GatewayPorts|HashKnownHosts|IdentitiesOnly|KbdInteractiveAuthentication|" +
				"ChallengeResponseAuthentication|NoHostAuthenticationForLocalhost|PasswordAuthentication|ProxyUseFdpass|" +
				"StreamLocalBindUnlink|TCPKeepAlive|KeepAlive|PubkeyAuthentication|ForwardAgent|StrictHostKeyChecking|RequestTTY",
			word("yes|no|True|FALSE"),
		},
		{"StrictHostKeyChecking", word("ask|off|accept-new")},
		{"Compression|ForwardX11|GSSAPIAuthentication|VisualHostKey", word("yes|no")},
		{"RequestTTY", word("auto|force")},
		{"SessionType", word("none|default")},
		{"PreferredAuthentications", word("publickey|password,publickey|gssapi-with-mic")},
		{"IdentityFile|CertificateFile|ControlPath|IdentityAgent", path()},
		{"ForwardAgent", word("~|%d/.ssh")}, // ssh -W insists that the path exists
		{"IdentityFile|ControlPath|IdentityAgent|UserKnownHostsFile|GlobalKnownHostsFile|RevokedHostKeys", word("none|/key")},
		{"UserKnownHostsFile|GlobalKnownHostsFile|RevokedHostKeys", g.several(" ", path)},
		{"ProxyJump", g.several(",", func() string { return g.among("gate|ops@gate:2200|ssh://ops@inner:22|[2001:db8::9]:22|192.0.2.99") })},
		{"ProxyCommand|RemoteCommand|KnownHostsCommand", g.among(`none|nc %h %p|sh -c "nc '%h' %p"|echo a#b %%|"/a b" %r`)},
		{"SendEnv", words("LANG|LC_*|-LC_*|-*|A")},
		{"SetEnv", words("A=1|A=2|B=%h|C=a b|D=${LAB}|E=")},
		{"LocalForward|RemoteForward", listen() + " " + word("db:5432|[::1]:80|/run/%r.sock|db:ssh")},
		{"DynamicForward|RemoteForward", g.among("1080|*:1081|[::1]:1082")},
		{"PermitRemoteOpen", g.pick(word("any|none"), words("db:5432|*:80|[::1]:*"))},
		{"RekeyLimit", word("default|1G|500m|1.5K|4096") + g.among("| none| 0")},
		{"Ciphers", word("aes256-ctr,aes128-cbc|+3des-cbc|-aes*-gcm*|^aes128-cbc")},
		{"MACs", word("hmac-sha2-512,umac-64@openssh.com|+hmac-sha1-96|-*-etm@*|^hmac-sha2-256")},
		{"KexAlgorithms", word("ecdh-sha2-nistp521,curve25519-sha256|+diffie-hellman-group14-sha1|-diffie*|^ecdh-sha2-nistp384")},
		{"HostKeyAlgorithms|PubkeyAcceptedAlgorithms|PubkeyAcceptedKeyTypes|CASignatureAlgorithms", word("ssh-ed25519,ssh-rsa|+ssh-rsa|-ecdsa*|^rsa-sha2-256")},
	}
	// The first four are what tokens and Match read, so they come up more often.
	choice := choices[g.IntN(len(choices))]
	if g.oneIn(5) {
		choice = choices[g.IntN(4)]
	}
	return choice[0], choice[1]
}
