package sshconfig

import (
	"os"
	"path"
	"slices"
	"strings"
)

// glob is a slash-separated pattern below a folder, whose own name is never taken for a pattern.
type glob struct{ dir, pattern string }

// find follows glob(3) where filepath.Glob does not: wildcards skip dot files, [!a] negates,
// and a malformed pattern stands for itself.
func (g glob) find() []string {
	paths := []string{strings.TrimRight(g.dir, "/"+string(os.PathSeparator))}
	for part := range strings.SplitSeq(g.pattern, "/") {
		if part == "" {
			continue
		}
		var below []string
		for _, dir := range paths {
			dir += string(os.PathSeparator)
			for _, name := range namesMatching(dir, part) {
				below = append(below, dir+name)
			}
		}
		paths = below
	}
	slices.Sort(paths)
	return paths
}

func namesMatching(dir, part string) []string {
	wildcard := strings.NewReplacer("[!", "[^", "[^", `[\^`).Replace(part)
	if _, err := path.Match(wildcard, ""); err != nil || !strings.ContainsAny(part, `*?[\`) {
		if _, err := os.Lstat(dir + part); err != nil {
			return nil
		}
		return []string{part}
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no match
	var names []string
	for _, entry := range entries {
		if ok, _ := path.Match(wildcard, entry.Name()); ok && (entry.Name()[0] != '.' || part[0] == '.') {
			names = append(names, entry.Name())
		}
	}
	return names
}
