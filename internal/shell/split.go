package shell

import "strings"

// A reading is one way to divide a Windows command line. rest is "" or begins with what follows the name.
type reading struct{ program, rest string }

// splitProgram returns the ways in which a Windows command line may name its program, to be tried in order.
// A name needs no quotes around its spaces. As for ssh.exe it runs through the first .exe, and failing
// that, as for Windows itself, to each space in turn. There is always at least one reading.
func splitProgram(line string) []reading {
	line = strings.Trim(line, " \t")
	if quoted, ok := strings.CutPrefix(line, `"`); ok {
		program, rest, _ := strings.Cut(quoted, `"`)
		return []reading{{program, rest}}
	}
	var readings []reading
	sawExe := false
	for end := range len(line) + 1 {
		if end < len(line) && line[end] == '"' {
			break // no file's name holds one
		}
		if end < len(line) && line[end] != ' ' && line[end] != '\t' {
			continue
		}
		r := reading{line[:end], line[end:]}
		if !sawExe && strings.HasSuffix(strings.ToLower(r.program), ".exe") {
			sawExe = true
			readings = append([]reading{r}, readings...)
		} else if !sawExe {
			readings = append(readings, r)
		}
	}
	if len(readings) == 0 {
		return []reading{{line, ""}}
	}
	return readings
}
