package sshdial_test

import (
	"os"

	"github.com/sshdial/sshdial"
)

const contractVariable = "SSHDIAL_TEST_SYSTEM_SSH"

func systemSSHUnderTest() sshdial.SystemSSH {
	if os.Getenv(contractVariable) != "" {
		return sshdial.SystemSSHAlways
	}
	return sshdial.SystemSSHNever
}
