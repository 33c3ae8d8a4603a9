package sshconfig

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/cpu"

	"github.com/sshdial/sshdial/internal/pattern"
)

// algorithms are those of one kind that both x/crypto and OpenSSH implement.
type algorithms struct {
	defaults []string // in order of preference
	legacy   []string // used only when asked for
}

func kexAlgorithms() algorithms {
	return algorithms{
		defaults: []string{
			ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, ssh.KeyExchangeCurve25519 + "@libssh.org",
			ssh.KeyExchangeECDHP256, ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521,
			ssh.KeyExchangeDHGEXSHA256, ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDH14SHA256,
		},
		legacy: []string{ssh.InsecureKeyExchangeDH14SHA1, ssh.InsecureKeyExchangeDHGEXSHA1, ssh.InsecureKeyExchangeDH1SHA1},
	}
}

func cipherAlgorithms(fastAES bool) algorithms {
	authenticated := []string{ssh.CipherChaCha20Poly1305, ssh.CipherAES128GCM, ssh.CipherAES256GCM}
	if fastAES {
		authenticated = []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305}
	}
	return algorithms{
		defaults: append(authenticated, ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR),
		legacy:   []string{ssh.InsecureCipherAES128CBC, ssh.InsecureCipherTripleDESCBC},
	}
}

// hasFastAES reports whether Go runs AES-GCM in hardware here.
func hasFastAES() bool {
	switch runtime.GOARCH {
	case "amd64":
		return cpu.X86.HasAES && cpu.X86.HasPCLMULQDQ
	case "arm64":
		return cpu.ARM64.HasAES && cpu.ARM64.HasPMULL || runtime.GOOS == "darwin"
	case "s390x":
		return cpu.S390X.HasAES && cpu.S390X.HasAESCTR && cpu.S390X.HasGHASH
	case "ppc64", "ppc64le":
		return true
	}
	return false
}

func macAlgorithms() algorithms {
	return algorithms{
		defaults: []string{ssh.HMACSHA256ETM, ssh.HMACSHA512ETM, ssh.HMACSHA256, ssh.HMACSHA512},
		legacy:   []string{ssh.HMACSHA1, ssh.InsecureHMACSHA196},
	}
}

func userKeyAlgorithms() algorithms {
	return algorithms{
		defaults: append([]string{
			ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoSKED25519v01, ssh.CertAlgoSKECDSA256v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
		}, signatureAlgorithms().defaults...),
		legacy: []string{ssh.KeyAlgoRSA, ssh.CertAlgoRSAv01},
	}
}

// hostKeyAlgorithms leaves out security keys, which x/crypto does not take as host keys.
func hostKeyAlgorithms() algorithms {
	a := userKeyAlgorithms()
	a.defaults = slices.DeleteFunc(a.defaults, func(name string) bool { return strings.HasPrefix(name, "sk-") })
	return a
}

func signatureAlgorithms() algorithms {
	return algorithms{
		defaults: []string{
			ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
			ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
		},
		legacy: []string{ssh.KeyAlgoRSA},
	}
}

// algorithmList accepts names that it does not know: vendors' builds and later releases have more.
func algorithmList(word string) (string, error) {
	if strings.Trim(word, "+^,") == "" {
		return "", errNoValue
	}
	if word[0] != '-' && strings.Contains(word, "!") {
		return "", errors.New("! can stand only in a list that starts with -")
	}
	return word, nil
}

// choose applies a list, which may start with +, - or ^, or be empty for the defaults.
func (a algorithms) choose(list string) []string {
	wanted := strings.Split(strings.TrimLeft(list, "+^"), ",")
	switch {
	case list == "":
		return a.defaults
	case list[0] == '-':
		return slices.DeleteFunc(slices.Clone(a.defaults), func(name string) bool { return pattern.MatchList(list[1:], name) })
	case list[0] == '+':
		wanted = slices.Concat(a.defaults, wanted)
	case list[0] == '^':
		wanted = slices.Concat(wanted, a.defaults)
	}
	var chosen []string
	all := a.all()
	for _, want := range wanted {
		for _, name := range all {
			if pattern.Match(want, name) && !slices.Contains(chosen, name) {
				chosen = append(chosen, name)
			}
		}
	}
	return chosen
}

func (a algorithms) all() []string { return slices.Concat(a.defaults, a.legacy) }

func (e *evaluator) fillAlgorithms(s *Settings, _ tokens) error {
	for _, kind := range []struct {
		name  string
		known algorithms
		field *[]string
	}{
		{"KexAlgorithms", kexAlgorithms(), &s.KexAlgorithms},
		{"Ciphers", cipherAlgorithms(hasFastAES()), &s.Ciphers},
		{"MACs", macAlgorithms(), &s.MACs},
		{"HostKeyAlgorithms", hostKeyAlgorithms(), &s.HostKeyAlgorithms},
		{"PubkeyAcceptedAlgorithms", userKeyAlgorithms(), &s.PubkeyAcceptedAlgorithms},
		{"CASignatureAlgorithms", signatureAlgorithms(), &s.CASignatureAlgorithms},
	} {
		if *kind.field = kind.known.choose(e.text(kind.name)); len(*kind.field) == 0 {
			return hintAt(e.origin(kind.name), kind.name, errors.New("the list leaves no algorithm that sshdial implements"),
				"allow one of "+strings.Join(kind.known.all(), ", "))
		}
	}
	list := e.text("HostKeyAlgorithms")
	s.HostKeyAlgorithmsFixed = list != "" && list[0] != '+' && list[0] != '-'
	return nil
}
