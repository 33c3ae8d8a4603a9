package sshconfig

import "slices"

// An accessList is what decides who can change a file on Windows. Accounts are SIDs in their text form.
type accessList struct {
	owner  string
	grants []grant
}

type grant struct {
	account string
	rights  uint32
}

// otherWriter returns an account that can change the file and that ssh.exe would not trust with it, or "".
func (l accessList) otherWriter(user string) string {
	const (
		system           = "S-1-5-18"
		administrators   = "S-1-5-32-544"
		trustedInstaller = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
		whoeverOwnsIt    = "S-1-3-4"

		writeContent = 0x2 | 0x4 | 0x10 | 0x100 // data, at the end, extended attributes, attributes
		writeAccess  = 0x40000 | 0x80000        // the list itself, the owner
		writeGeneric = 0x10000000 | 0x40000000  // all, write
	)
	trusted := []string{user, system, administrators, trustedInstaller, whoeverOwnsIt}
	if !slices.Contains(trusted, l.owner) {
		return l.owner
	}
	for _, g := range l.grants {
		if g.rights&(writeContent|writeAccess|writeGeneric) != 0 && !slices.Contains(trusted, g.account) {
			return g.account
		}
	}
	return ""
}
