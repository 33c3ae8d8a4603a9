package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/windows"
)

// guardsSystemFile is true since any user can make the folder ssh in ProgramData.
const guardsSystemFile = true

// checkOwnerAndMode refuses a file that someone else can change, since it can name commands to run.
func checkOwnerAndMode(path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return nil // NUL has no access list
	}
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return fmt.Errorf("finding who this user is: %w", err)
	}
	list, err := readAccessList(path)
	if err != nil {
		return configError(fmt.Errorf("cannot tell who may write to %s: %w", path, err), "keep it on an NTFS drive")
	}
	switch other := list.otherWriter(user.User.Sid.String()); other {
	case "":
		return nil
	case list.owner:
		return configError(fmt.Errorf("bad owner on %s: it belongs to %s", path, accountName(other)), "make it yours or the Administrators'")
	default:
		return configError(fmt.Errorf("bad permissions on %s: %s can write to it", path, accountName(other)),
			fmt.Sprintf(`run icacls "%[1]s" /inheritance:d, and then icacls "%[1]s" /remove:g *%s`, path, other))
	}
}

func readAccessList(path string) (list accessList, _ error) {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return list, err
	}
	if descriptor == nil {
		return list, errors.New("it has no access list")
	}
	owner, _, ownerErr := descriptor.Owner()
	entries, _, err := descriptor.DACL()
	if ownerErr != nil || err != nil || owner == nil || entries == nil {
		return list, errors.New("it has no owner or no access list")
	}
	list.owner = owner.String()
	for i := range uint32(entries.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(entries, i, &entry); err != nil {
			return list, err
		}
		if entry.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE && entry.Header.AceFlags&windows.INHERIT_ONLY_ACE == 0 {
			list.grants = append(list.grants, grant{(*windows.SID)(unsafe.Pointer(&entry.SidStart)).String(), uint32(entry.Mask)})
		}
	}
	return list, nil
}

// accountName returns sid itself when Windows has no name for it.
func accountName(sid string) string {
	parsed, err := windows.StringToSid(sid)
	if err != nil {
		return sid
	}
	name, _, _, err := parsed.LookupAccount("")
	if err != nil {
		return sid
	}
	return name
}
