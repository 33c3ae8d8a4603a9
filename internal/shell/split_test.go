package shell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAWindowsProgramsNameRunsThroughExeAndThenToEachSpace(t *testing.T) {
	for line, programs := range map[string][]string{
		`C:\Program Files\Tunnel CLI\t.exe %h a.exe`: {`C:\Program Files\Tunnel CLI\t.exe`, `C:\Program`, `C:\Program Files\Tunnel`},
		`C:\a b\T.EXE`:          {`C:\a b\T.EXE`, `C:\a`},
		`"C:\a b\t" x.exe`:      {`C:\a b\t`},
		`  ssh -W h:22`:         {`ssh`, `ssh -W`, `ssh -W h:22`},
		`sh -c "aws.exe ssm"`:   {`sh`, `sh -c`},
		`C:\my.exe.d\a b.exe x`: {`C:\my.exe.d\a b.exe`, `C:\my.exe.d\a`},
		`a"b`:                   {`a"b`},
		``:                      {``},
	} {
		var got []string
		for _, r := range splitProgram(line) {
			got = append(got, r.program)
		}
		assert.Equal(t, programs, got, line)
	}
}

func TestTheRestOfAWindowsCommandLineIsKeptAsWritten(t *testing.T) {
	const rest = `  wss://x/?a=1&b=2 "two words" ^|`
	assert.Equal(t, reading{`C:\a b\t.exe`, rest}, splitProgram(`C:\a b\t.exe` + rest)[0])
	assert.Equal(t, reading{`C:\a b\t`, rest}, splitProgram(`"C:\a b\t"` + rest)[0])
}
