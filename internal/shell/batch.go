package shell

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// IsBatchFile reports whether Windows would have cmd.exe run a program. cmd.exe then reads the
// arguments as commands, whatever quotes os/exec has put around them.
func IsBatchFile(program string) bool {
	if runtime.GOOS != "windows" {
		return false
	}
	if path, _ := exec.LookPath(program); path != "" { // it adds the extension
		program = path
	}
	extension := strings.ToLower(filepath.Ext(program))
	return extension == ".bat" || extension == ".cmd"
}

// BlankBatchSyntax puts a space in place of each character that could act in a batch file's argument.
func BlankBatchSyntax(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || strings.ContainsRune(`"%!^&|<>()`, r) {
			return ' '
		}
		return r
	}, text)
}
