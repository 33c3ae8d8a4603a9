package hostkey

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

func (k *check) checkRevokedFiles(ctx context.Context) error {
	for _, path := range k.RevokedFiles {
		e, isRevoked, err := findRevocation(ctx, path, k.offer)
		if err != nil {
			return revokedFileError(path, err)
		}
		if isRevoked {
			e.source = source{name: path, isFile: true}
			return k.revokedError(e)
		}
	}
	return nil
}

func findRevocation(ctx context.Context, path string, o offer) (entry, bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return entry{}, false, err
	}
	defer func() { _ = file.Close() }()
	r := bufio.NewReader(contextReader{ctx.Err, file})
	magic, err := r.Peek(len(krlMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return entry{}, false, err
	}
	if string(magic) != krlMagic {
		return findInKeyList(ctx, r, o)
	}
	key, err := findInKRL(r, o)
	return entry{key: key}, key != nil, err
}

// findInKeyList fails on a line that it cannot read, since that may be the one that revokes the key.
func findInKeyList(ctx context.Context, r io.Reader, o offer) (entry, bool, error) {
	lines := newLineReader(ctx, r)
	for lines.next() {
		if isComment(lines.line) && !lines.tooLong {
			continue
		}
		key, err := parseKey(lines.line)
		switch {
		case err == nil && o.isRevokedBy(key):
			return entry{key: key, line: lines.number}, true, nil
		case errors.Is(err, errNotAKey) && !isUnusableKey(lines.line):
			return entry{}, false, fmt.Errorf("line %d is %w", lines.number, err)
		}
	}
	return entry{}, false, lines.err
}

// isUnusableKey reports a type that some version of ssh has and x/crypto lacks, which no server can have shown.
func isUnusableKey(line []byte) bool {
	keyType, _ := cutField(line)
	return bytes.HasPrefix(keyType, []byte("ssh-dss")) || bytes.HasPrefix(keyType, []byte("ssh-mldsa"))
}
