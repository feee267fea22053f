package proxy

import (
	"context"
	"sync/atomic"
	"time"

	"toolproxy/internal/arguments"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/repair"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// call is a tool.Call on its way through the proxy.
type call struct {
	tool.Call
	id        string
	proxy     *Proxy
	catalog   *snapshot
	telemetry telemetry.Call
	redactor  *redact.Redactor // it knows the credentials that came with the call, too

	entry          *entry // nil if there is no such tool
	deadline       time.Time
	callerDeadline bool // the deadline is the caller's, and shorter than the tool's

	isFallback bool // it stands in for another tool's call

	askedFor  string // the model's spelling of Tool, if it was another
	parsed    bool
	wholeHash tool.Hash           // zero until it is first needed
	arguments arguments.Arguments // as the model sent them, mended
	fixes     []string
	request   upstream.Request
	asRepair  repair.Call

	caller context.Context // ends when the caller hangs up, or has had its reply
	record *calls.Running  // nil if the call can neither outlive its caller nor be repeated
	late   *lateReply      // nil unless a write's attempt goes on with nobody waiting
	// spawned counts the goroutines that use the call, beside its caller's.
	spawned atomic.Int32

	rule string // what classified its failure
}

func (p *Proxy) begin(request tool.Call) *call {
	return &call{
		Call: request, id: tool.NewID(), proxy: p, catalog: p.catalog.Load(),
		telemetry: p.telemetry.StartCall(&request), redactor: p.redactorFor(request.Client),
	}
}

// redactorFor masks the config's credentials, and those that came with a caller's request.
func (p *Proxy) redactorFor(caller *tool.Client) *redact.Redactor {
	if len(caller.Credentials) == 0 {
		return p.redactor
	}
	return p.redactor.With(config.CallerSecrets(caller)...)
}

// another returns a call of another tool that c makes on its own behalf. Its tool must be released.
func (c *call) another(ctx context.Context, name string) *call {
	other := &call{Call: c.Call, id: c.id, proxy: c.proxy, telemetry: c.telemetry, redactor: c.redactor, deadline: c.deadline}
	other.Tool = name
	if other.catalog, other.entry = c.proxy.acquire(c.Client, c.Session, name); other.entry == nil {
		c.proxy.acquireMissing(ctx, other) // its user may not have asked that server yet
	}
	return other
}

// spawn goes on with the call in another goroutine. If that panics, the call ends,
// and failed, unless it is nil, gets the outcome.
func (c *call) spawn(work func(), failed func(tool.Outcome)) {
	c.spawned.Add(1)
	go func() {
		defer c.release()
		defer c.proxy.survive(func(f *tool.Failure) {
			o := c.outcome(answer{failure: f, executed: tool.MaybeExecuted})
			o.Explain()
			if c.finish(o, tool.MaybeExecuted); failed != nil {
				failed(o)
			}
		})
		work()
	}()
}

// release ends a goroutine's use of the call. The last gives up its tool and its record.
func (c *call) release() {
	if c.spawned.Add(-1) >= 0 {
		return
	}
	c.releaseTool()
	if c.record != nil {
		c.record.Close()
	}
}

// end records the call in the log, the metrics and the history.
func (c *call) end(outcome *tool.Outcome) {
	if outcome.HTTP.IsStream() {
		c.endAfterStream(*outcome)
		return
	}
	c.telemetry.End(outcome, c.rule)
}
