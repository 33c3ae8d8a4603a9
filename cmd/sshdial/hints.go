package main

import "strings"

// settingNames has the library's hints name flags, and nothing that a command line cannot set.
func settingNames() map[string]string {
	return map[string]string{
		"Auth":            "-i",
		"KeyFile":         "-i",
		"WithCertificate": "-o CertificateFile",
		"KnownHostsFiles": "-o UserKnownHostsFile",
		"HostKeyPolicy":   "-o StrictHostKeyChecking=accept-new",
		"Prompt":          "a terminal or SSH_ASKPASS",
		"ConfigFile":      "-F",
		"Options":         "-o",
		"Timeout":         "-o ConnectTimeout",
		"KeepAlive":       "-o ServerAliveInterval",
		"Logger":          "-v",
		"WaitReady":       "--wait",
		"Diagnose":        "sshdial doctor",
		"URI":             "TARGET",
	}
}

// inFlags rewords the library's advice to a programmer for someone who has only a command line.
// A phrase that is not listed stays true, if less handy.
func inFlags(text string) string {
	return strings.NewReplacer(
		"pin it in Config.HostKeys, or connect once with ssh", "connect once from a terminal and answer yes",
		"pin it in Config.HostKeys, or name a file that holds it in Config.KnownHostsFiles", "name a file that holds it with -o UserKnownHostsFile",
		"HostKeyAcceptNew (StrictHostKeyChecking accept-new)", "-o StrictHostKeyChecking=accept-new",
		", or pin its key in Config.HostKeys", "",
		"with Config.Auth or this host's IdentityFile", "with this host's IdentityFile",
		"with Config.Auth", "with -i",
		"with Auth.WithPassphrase or Prompt.Secret", "on a terminal or through SSH_ASKPASS",
		"with sshdial.Password or Prompt.Secret", "on a terminal or through SSH_ASKPASS",
		"answer with Prompt.Secret", "answer on a terminal or through SSH_ASKPASS",
		"pin it in Config.HostKeys, or add", "add",
		"in Config.Options or ssh_config", "with -o or in ssh_config",
		", or set Config.CommandFallback to go through socat or nc", "",
		", which Config.CommandFallback gets round", "",
	).Replace(text)
}
