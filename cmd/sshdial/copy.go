package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/sshdial/sshdial/internal/tty"
	"github.com/sshdial/sshdial/transfer"
)

func copyFiles(ctx context.Context, c *call) error {
	plan, err := planCopy(c.args[0], c.args[1], runtime.GOOS == "windows")
	if err != nil {
		return err
	}
	c.target = plan.target
	d, _, err := c.dialerAndSettings(ctx)
	if err != nil {
		return err
	}
	if err := c.waitForHost(ctx, d); err != nil {
		return err
	}
	// On a long link 20 MiB are under way. The collector's default would double those and main's ballast.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	options := transfer.Options{Sessions: 10} // all of sshd's default MaxSessions, since nothing else uses this Dialer
	if tty.IsTerminal(os.Stderr) && c.console.level.Level() < levelSilent {
		var bar progressBar
		defer bar.end()
		options.Progress = bar.show
	}
	if plan.upload {
		return transfer.Upload(ctx, d, plan.from, plan.to, &options)
	}
	return transfer.Download(ctx, d, plan.from, plan.to, &options)
}

// A progressBar appears with the first bytes and is drawn only when more arrive, so it leaves prompts alone.
type progressBar struct{ bar *progressbar.ProgressBar }

func (b *progressBar) show(p transfer.Progress) {
	if p.Total == 0 {
		return
	}
	if b.bar == nil {
		b.bar = progressbar.NewOptions64(p.Total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionShowBytes(true),
			progressbar.OptionShowCount(),
			progressbar.OptionShowTotalBytes(true),
			progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond),
		)
	}
	_ = b.bar.Set64(p.Done)
}

// end leaves the bar where it stopped, and the cursor on a new line.
func (b *progressBar) end() {
	if b.bar != nil {
		_ = b.bar.Exit()
		_, _ = os.Stderr.WriteString("\n")
	}
}
