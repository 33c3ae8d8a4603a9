package link

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// Step is one stage of one hop, passed or failed.
type Step struct {
	Stage        fault.Stage
	Host, Detail string
	Took         time.Duration
	Err          error
}

// progress follows a login, for the log, for Diagnose, and for callers that leave before it ends.
type progress struct {
	at    atomic.Pointer[position]
	log   *slog.Logger
	trace func(Step) // may be nil
}

type position struct {
	stage       fault.Stage
	host, doing string
	began       time.Time
}

func (p *progress) begin(stage fault.Stage, host, doing string) {
	p.at.Store(&position{stage, host, doing, time.Now()})
}

func (p *progress) current() *position { return p.at.Load() }

func (p *progress) done(detail string) {
	at := p.current()
	p.report(Step{Stage: at.stage, Host: at.host, Detail: fault.Escape(detail), Took: time.Since(at.began)})
}

func (p *progress) failed(err error) {
	at := p.current()
	placed := fault.At(at.stage, at.host, err)
	p.report(Step{Stage: placed.Stage, Host: placed.Host, Took: time.Since(at.began), Err: placed})
}

func (p *progress) report(step Step) {
	if step.Err != nil {
		p.log.Debug(string(step.Stage)+" failed", "host", step.Host, "error", step.Err.Error(), "took", step.Took)
	} else {
		p.log.Debug(string(step.Stage), "host", step.Host, "detail", step.Detail, "took", step.Took)
	}
	if p.trace != nil {
		p.trace(step)
	}
}

// interruption says what was going on when ctx ended.
func (p *progress) interruption(ctx context.Context) *fault.Error {
	at := p.current()
	return &fault.Error{Stage: at.stage, Host: at.host, Err: fmt.Errorf("%w while %s", await.Cause(ctx), at.doing)}
}
