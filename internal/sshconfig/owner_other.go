//go:build !unix

package sshconfig

import "io/fs"

// checkOwnerAndMode accepts every file: mode bits say nothing about a Windows access list.
func checkOwnerAndMode(string, fs.FileInfo) error { return nil }
