package sshconfig

import "strings"

// support is what becomes of a keyword.
type support int

const (
	honoured    support = iota
	irrelevant          // nothing in a dialer depends on it
	unsupported         // ssh would act on it; it is logged
)

type keyword struct {
	name    string
	aliases string // old and vendor names, between spaces
	support support
	syntax  syntax
	preset  string // the default; for an unsupported keyword, the value that asks for nothing
	quiet   bool   // a login that works loses nothing by it, so ignoring it is logged at debug level only
	note    string // for the docs and the log
}

// keywords is every keyword of OpenSSH 10.5, of its past, and of the Debian, Fedora and Apple builds.
// docs/ssh-config.md shows it.
func keywords() []keyword {
	word, name := one(verbatim), one(shortName)
	table := []keyword{
		{name: "Host"},
		{name: "Match"},
		{name: "Include"},
		{name: "IgnoreUnknown", syntax: name},
		{name: "Tag", syntax: name},
		{name: "RefuseConnection", syntax: word},

		{name: "HostName", syntax: name},
		{name: "Port", syntax: one(portNumber), preset: "22"},
		{name: "User", syntax: name},
		{name: "CanonicalizeHostname", syntax: choice("true|yes", "false|no", "always"), preset: "false"},
		{name: "CanonicalDomains", syntax: listOrNone(domain), preset: "none"},
		{name: "CanonicalizeFallbackLocal", syntax: yesOrNo, preset: "yes"},
		{name: "CanonicalizeMaxDots", syntax: one(count), preset: "1"},
		{name: "CanonicalizePermittedCNAMEs", syntax: listOrNone(cnameRule), preset: "none"},

		{name: "AddressFamily", syntax: choice("any", "inet", "inet6"), preset: "any"},
		{name: "BindAddress", syntax: word},
		{name: "BindInterface", syntax: word},
		{name: "ConnectTimeout", syntax: interval, preset: "none"},
		{name: "ConnectionAttempts", syntax: one(count), preset: "1"},
		{name: "TCPKeepAlive", aliases: "KeepAlive", syntax: yesOrNo, preset: "yes"},
		{name: "ServerAliveInterval", aliases: "ProtocolKeepAlives SetupTimeOut", syntax: interval, preset: "0"},
		{name: "ServerAliveCountMax", syntax: one(count), preset: "3"},
		{name: "ProxyJump", syntax: jumpList},
		{name: "ProxyCommand", syntax: restOfLine},
		{name: "ProxyUseFdpass", syntax: yesOrNo, preset: "no"},
		{name: "ControlPath", syntax: word},

		{name: "KexAlgorithms", syntax: one(algorithmList)},
		{name: "Ciphers", syntax: one(algorithmList)},
		{name: "MACs", syntax: one(algorithmList)},
		{name: "HostKeyAlgorithms", syntax: one(algorithmList)},
		{name: "PubkeyAcceptedAlgorithms", aliases: "PubkeyAcceptedKeyTypes", syntax: one(algorithmList)},
		{name: "CASignatureAlgorithms", syntax: one(algorithmList)},
		{name: "RequiredRSASize", aliases: "RSAMinSize", syntax: one(count), preset: "1024"},
		{name: "RekeyLimit", syntax: rekeyLimit, preset: "0", note: "a time limit is a warning"},

		{name: "StrictHostKeyChecking", syntax: choice("true|yes", "false|no|off", "ask", "accept-new"), preset: "ask"},
		{name: "UserKnownHostsFile", syntax: listOrNone(verbatim)},
		{name: "GlobalKnownHostsFile", syntax: listOrNone(verbatim)},
		{name: "HostKeyAlias", syntax: word},
		{name: "HashKnownHosts", syntax: yesOrNo, preset: "no"},
		{name: "CheckHostIP", syntax: yesOrNo, preset: "no"},
		{name: "NoHostAuthenticationForLocalhost", syntax: yesOrNo, preset: "no"},
		{name: "RevokedHostKeys", syntax: listOrNone(verbatim), preset: "none"},
		{name: "KnownHostsCommand", syntax: restOfLine},

		{name: "BatchMode", syntax: yesOrNo, preset: "no"},
		{name: "PreferredAuthentications", syntax: word},
		{
			name: "PubkeyAuthentication", aliases: "DSAAuthentication", preset: "true",
			syntax: choice("true|yes", "false|no", "unbound", "host-bound"), note: "host-bound is logged and acts as yes",
		},
		{name: "PasswordAuthentication", syntax: yesOrNo, preset: "yes"},
		{
			name: "KbdInteractiveAuthentication", syntax: yesOrNo, preset: "yes",
			aliases: "ChallengeResponseAuthentication SKeyAuthentication TISAuthentication",
		},
		{name: "NumberOfPasswordPrompts", syntax: one(count), preset: "3"},
		{name: "IdentityFile", aliases: "IdentityFile2", syntax: word},
		{name: "CertificateFile", syntax: word},
		{name: "IdentitiesOnly", syntax: yesOrNo, preset: "no"},
		{name: "IdentityAgent", syntax: one(agentSocket)},

		{name: "ForwardAgent", syntax: yesNoOrSocket, preset: "no"},
		{name: "SendEnv", syntax: list(variablePattern)},
		{name: "SetEnv", syntax: assignments},
		{name: "RemoteCommand", syntax: restOfLine},
		{name: "RequestTTY", syntax: choice("true|yes", "false|no", "force", "auto"), preset: "auto"},
		{name: "SessionType", syntax: choice("none", "subsystem", "default"), preset: "default"},
		{name: "StdinNull", syntax: yesOrNo, preset: "no"},
		{name: "LogLevel", syntax: logLevel, preset: "INFO"},

		{name: "LocalForward", syntax: forwardSyntax('L')},
		{name: "RemoteForward", syntax: forwardSyntax('R')},
		{name: "DynamicForward", syntax: forwardSyntax('D')},
		{name: "ClearAllForwardings", syntax: yesOrNo, preset: "no"},
		{name: "GatewayPorts", syntax: yesOrNo, preset: "no"},
		{name: "PermitRemoteOpen", syntax: permittedTargets, preset: "any"},
		{name: "StreamLocalBindUnlink", syntax: yesOrNo, preset: "no"},
	}
	for _, k := range unsupportedKeywords() {
		k.support = unsupported
		if k.syntax == nil {
			k.syntax = anyWords
		}
		table = append(table, k)
	}
	for name := range strings.FieldsSeq(irrelevantKeywords) {
		table = append(table, keyword{name: name, support: irrelevant, syntax: anyWords})
	}
	return table
}

func unsupportedKeywords() []keyword {
	const (
		noGSSAPI    = "there is no GSSAPI"
		useTheAgent = "load such keys into an agent"
	)
	return []keyword{
		{name: "ChannelTimeout", syntax: listOrNone(channelTimeout), preset: "none", note: "idle channels stay open"},
		{name: "AddKeysToAgent", preset: "no", quiet: true, note: "keys are never added to the agent"},
		{name: "Compression", preset: "no", quiet: true, note: "x/crypto has no compression"},
		{name: "FingerprintHash", preset: "sha256", quiet: true, note: "fingerprints are SHA-256"},
		{name: "ForwardX11", preset: "no", quiet: true, note: "there is no X11 forwarding"},
		{name: "GSSAPIAuthentication", preset: "no", quiet: true, note: noGSSAPI},
		{name: "GSSAPIKeyExchange", preset: "no", quiet: true, note: noGSSAPI},
		{name: "HostbasedAuthentication", preset: "no", quiet: true, note: "x/crypto has no host-based login"},
		{name: "IPQoS", preset: "none", quiet: true, note: "packets are not marked"},
		{name: "KbdInteractiveDevices", note: "the server picks the device"},
		{name: "LocalCommand", note: "it is never run"},
		{name: "ObscureKeystrokeTiming", preset: "no", note: "keystrokes are sent as they come"},
		{name: "PKCS11Provider", aliases: "SmartcardDevice", preset: "none", quiet: true, note: useTheAgent},
		{name: "SecurityKeyProvider", preset: "internal", quiet: true, note: useTheAgent},
		{name: "StreamLocalBindMask", preset: "0177", note: "sockets are for their owner alone"},
		{name: "Tunnel", preset: "no", note: "there is no tun device forwarding"},
		{name: "UpdateHostKeys", preset: "no", quiet: true, note: "a server's further keys are not learned"},
		{name: "UseKeychain", preset: "no", quiet: true, note: useTheAgent},
		{name: "VerifyHostKeyDNS", preset: "no", note: "SSHFP records are not read, so the key must be known"},
		{name: "VersionAddendum", preset: "none", note: "the version line is fixed"},
	}
}

// irrelevantKeywords steer ssh's own process, tune an unsupported feature, or are obsolete.
const irrelevantKeywords = `
	ControlMaster ControlPersist EnableEscapeCommandline EscapeChar ExitOnForwardFailure ForkAfterAuthentication
	LogVerbose PermitLocalCommand SyslogFacility VisualHostKey WarnWeakCrypto

	AppleMultipath NoHostAuthenticationForProxyCommand EnableSSHKeysign ForwardX11Timeout ForwardX11Trusted GSSAPIClientIdentity GSSAPIDelegateCredentials
	GSSAPIKexAlgorithms GSSAPIRenewalForcesRekey GSSAPIServerIdentity GSSAPITrustDNS HostbasedAcceptedAlgorithms
	HostbasedKeyTypes TunnelDevice XAuthLocation

	AFSTokenPassing AskPassGUI Cipher CompressionLevel FallBackToRsh GlobalKnownHostsFile2 KerberosAuthentication
	KerberosTGTPassing KeychainIntegration Protocol RhostsAuthentication RhostsRSAAuthentication RSAAuthentication
	UseBlacklistedKeys UsePrivilegedPort UseRoaming UserKnownHostsFile2 UseRsh`

// index finds a keyword by any of its names in lower case.
type index map[string]*keyword

func newIndex() index {
	table, byName := keywords(), index{}
	for i, k := range table {
		for name := range strings.FieldsSeq(k.name + " " + k.aliases) {
			byName[lower(name)] = &table[i]
		}
	}
	return byName
}
