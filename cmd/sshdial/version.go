package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
)

func version(context.Context, *call) error {
	_, err := fmt.Println(versionLine())
	return err
}

// versionLine takes the version that the go command stamps into a build: a tag, or a commit and its date.
func versionLine() string {
	number := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		number = info.Main.Version
	}
	return fmt.Sprintf("sshdial %s %s %s/%s", number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
