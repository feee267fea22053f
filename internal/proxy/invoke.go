package proxy

import (
	"context"

	"toolproxy/internal/tool"
)

// Invoke runs one call to its outcome. Ctx ends when the caller hangs up.
func (p *Proxy) Invoke(ctx context.Context, request tool.Call) tool.Outcome {
	if outcome, answered := p.invokeBuiltin(ctx, &request); answered {
		return outcome
	}
	c := p.begin(request)
	defer c.release()
	// A mistake is held back until after the repair check, so that a model which
	// keeps repeating it is stopped like any other.
	mistake := c.readArguments(p.findTool(ctx, c))
	c.beginRecord(ctx, mistake)
	outcome := c.respond(ctx, func(ctx context.Context) tool.Outcome { return p.invoke(ctx, c, mistake) })
	p.upstreamOptions.Replies.Keep(ctx, len(outcome.Result)+len(outcome.Content)) // images pass whole
	return outcome
}

// invoke is the way of a call, from top to bottom.
func (p *Proxy) invoke(ctx context.Context, c *call, mistake *tool.Failure) tool.Outcome {
	if outcome, isRepeat := c.claimOrJoin(ctx); isRepeat {
		return c.finish(outcome, tool.NotExecuted)
	}
	ticket, decision := p.sessions.Check(ctx, c.asRepair)
	if decision.Refused() {
		return c.finish(c.blocked(decision), tool.NotExecuted)
	}
	if mistake == nil {
		mistake = c.prepare()
	}
	a := unsent(mistake)
	if mistake == nil {
		a = p.answer(ctx, c)
	}
	if a = c.withDoubt(a); c.isUnsure(a) {
		return c.findOut(ctx, ticket, a)
	}
	return c.finish(p.count(ctx, c, ticket, a), a.executed)
}

// answer gets a result from the cache or the tool, or failing those from its
// fallback or an old result. The attempts themselves are in attempts.go.
func (p *Proxy) answer(ctx context.Context, c *call) answer {
	first := p.cachedOrSent(ctx, c)
	if first.failure == nil || !first.failure.Type.Handling().MayFallBack || ctx.Err() != nil {
		return first
	}
	second, tried := p.fallBack(ctx, c, first.failure)
	first.attempts += second.attempts
	if tried && second.failure == nil {
		second.attempts = first.attempts
		return second
	}
	if old, found := p.stale(ctx, c, first.failure); found {
		old.attempts = first.attempts
		return old
	}
	return first
}
