package proxy

import (
	"context"

	"toolproxy/internal/classify"
	"toolproxy/internal/repair"
	"toolproxy/internal/tool"
)

// CheckLocal says whether the agent may run one of its own tools.
func (p *Proxy) CheckLocal(ctx context.Context, request tool.Call) tool.Outcome {
	c := p.localCall(request)
	decision := p.sessions.CheckLocal(ctx, c.forRepair())
	if !decision.Refused() {
		return tool.Outcome{ID: c.id, Status: tool.OK, Tool: c.Tool} // the report is what counts as the call
	}
	outcome := c.blocked(decision)
	c.endLocal(&outcome)
	return outcome
}

// FinishLocal counts a run of one of the agent's own tools.
func (p *Proxy) FinishLocal(ctx context.Context, request tool.Call, report tool.Report) tool.Outcome {
	c := p.localCall(request)
	outcome, result := tool.Outcome{Status: tool.OK}, repair.Result{Status: repair.Succeeded}
	if report.Failed {
		outcome = tool.Failed(&tool.Failure{Type: tool.InvalidRequest, Detail: classify.Detail(c.redactor.String(report.Error))})
		result = repair.Result{Status: repair.Failed, Digest: repair.FailureDigest(&outcome, report.Error+string(report.Output), c.Arguments)}
	} else if report.Output != nil {
		result.Digest = repair.ResultDigest(report.Output)
	}
	outcome.ID, outcome.Tool = c.id, c.Tool
	counted := c.forRepair()
	counted.Effect = report.Effect
	p.sessions.ReportLocal(ctx, counted, result).Apply(&outcome)
	c.endLocal(&outcome)
	return outcome
}

func (p *Proxy) localCall(request tool.Call) *call {
	c := &call{Call: request, id: tool.NewID(), proxy: p, catalog: p.catalog.Load(), redactor: p.redactorFor(request.Client)}
	_ = c.readArguments(nil) // whatever the agent ran is hashed as it is
	return c
}

func (c *call) endLocal(outcome *tool.Outcome) {
	_, configured := c.catalog.config.LocalPolicy(c.Tool)
	c.telemetry = c.proxy.telemetry.StartCall(&c.Call)
	c.telemetry.Local, c.telemetry.Label = true, c.proxy.telemetry.LocalLabel(c.Tool, configured)
	c.end(outcome)
}

// EndStep tells the repair policy that a model reply's calls are all done.
func (p *Proxy) EndStep(ctx context.Context, client *tool.Client, session string) {
	p.sessions.EndStep(ctx, repair.SessionOf(client, session))
}

// ClearSession ends a session's counts and blocks.
func (p *Proxy) ClearSession(ctx context.Context, client *tool.Client, session string) {
	p.sessions.Clear(ctx, repair.SessionOf(client, session))
}
