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
// and a malformed pattern stands for itself. charge is told how many paths each wildcard finds, and can end the search.
func (g glob) find(charge func(paths int) error) ([]string, error) {
	paths := []string{strings.TrimSuffix(g.dir, string(os.PathSeparator))}
	for part := range strings.SplitSeq(g.pattern, "/") {
		if part == "" {
			continue
		}
		wildcard := strings.NewReplacer("[!", "[^", "[^", `[\^`).Replace(part)
		_, malformed := path.Match(wildcard, "")
		var below []string
		for _, dir := range paths {
			dir += string(os.PathSeparator)
			if malformed != nil || !strings.ContainsAny(part, `*?[\`) {
				if _, err := os.Lstat(dir + part); err == nil {
					below = append(below, dir+part)
				}
				continue
			}
			found := pathsMatching(dir, wildcard)
			if err := charge(len(found)); err != nil {
				return nil, err
			}
			below = append(below, found...)
		}
		paths = below
	}
	slices.Sort(paths)
	return paths, nil
}

func pathsMatching(dir, wildcard string) []string {
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no match
	var paths []string
	for _, entry := range entries {
		if ok, _ := path.Match(wildcard, entry.Name()); ok && (entry.Name()[0] != '.' || wildcard[0] == '.') {
			paths = append(paths, dir+entry.Name())
		}
	}
	return paths
}
