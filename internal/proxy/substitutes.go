package proxy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"toolproxy/internal/store/cache"
	"toolproxy/internal/tool"
)

// cachedOrSent answers from the cache if it may, and else from the upstream.
func (p *Proxy) cachedOrSent(ctx context.Context, c *call) answer {
	policy := c.entry.Cache
	if policy.TTL == 0 && policy.Stale == 0 {
		return c.send(ctx)
	}
	key := c.cacheKey()
	fetch := func(ctx context.Context) answer {
		if entry, found := p.cache.Get(ctx, key, policy.TTL); found {
			return answer{Entry: entry, source: tool.FromCache, notice: "This result is from the cache, and " + ageInWords(entry) + "."}
		}
		a := c.send(ctx)
		if a.failure == nil && !a.Result.HTTP.IsStream() {
			a.StoredAt = time.Now()
			p.cache.Put(context.WithoutCancel(ctx), key, a.Entry, max(policy.TTL, policy.Stale))
		}
		return a
	}
	// With no ttl each call wants a fresh result, which an attempt that began
	// before it is not.
	if policy.TTL == 0 {
		return fetch(ctx)
	}
	return p.shared(ctx, c, key, fetch)
}

// shared lets identical calls that overlap share one fetch.
func (p *Proxy) shared(ctx context.Context, c *call, key string, fetch func(context.Context) answer) answer {
	wait, cancel := c.untilDeadline(ctx)
	defer cancel()
	a, shared, err := p.flights.Do(wait, key, func() (answer, bool) {
		a := fetch(ctx)
		if a.failure == nil {
			return a, !a.Result.HTTP.IsStream()
		}
		return a, !a.callersFault && !a.failure.HTTP.IsStream()
	})
	if err != nil {
		return unsent(&tool.Failure{Type: tool.Transient, Cause: "the deadline passed while an identical call was running"})
	}
	if shared {
		a.attempts, a.source, a.rescued = 0, tool.FromCache, ""
		a.notice = cmp.Or(a.notice, "The same call was running already, and was not run again. This is its outcome.")
	}
	return a
}

// hasFallback allows one hop, and only to a tool that the client may call.
func (c *call) hasFallback() bool {
	return c.entry.Fallback != "" && !c.isFallback && c.Client.May(c.entry.Fallback)
}

// timeForFallback is the part of the deadline that is kept for the fallback, in
// case the tool hangs: a quarter, or up to half if the fallback is known to be slow.
func (c *call) timeForFallback() time.Duration {
	if !c.hasFallback() {
		return 0
	}
	fallback, allowed := c.catalog.tools[c.entry.Fallback], c.deadline.Sub(c.telemetry.Start)
	if fallback == nil {
		return 0
	}
	return min(max(allowed/4, fallback.load.Latency().Most()), allowed/2)
}

// fallBack runs the tool's fallback with the same arguments, in the time that is left.
func (p *Proxy) fallBack(ctx context.Context, c *call, reason *tool.Failure) (a answer, tried bool) {
	if !c.hasFallback() || !time.Now().Before(c.deadline) {
		return answer{}, false
	}
	finding, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	second := c.another(finding, c.entry.Fallback)
	second.isFallback = true
	defer second.releaseTool()
	if second.entry == nil || second.entry.Effect != tool.Read || second.readArguments(nil) != nil || second.prepare() != nil {
		return answer{}, false
	}
	// A deadline that the first tool has partly used up is not this upstream's fault.
	second.callerDeadline = time.Until(c.deadline) < second.entry.Timeout
	a = p.cachedOrSent(ctx, second)
	notice := fmt.Sprintf("%s failed (%s), so this result is from %s", c.Tool, reason.Type, second.Tool)
	if a.source == tool.FromCache {
		notice += ", and " + ageInWords(a.Entry)
	}
	a.source, a.notice, a.rescued = tool.FromFallback, sentences(notice+".", second.changes()), tool.ByFallback
	return a, true
}

// stale returns the tool's last result for this call, if it is young enough.
func (p *Proxy) stale(ctx context.Context, c *call, reason *tool.Failure) (a answer, found bool) {
	if c.entry.Cache.Stale == 0 {
		return answer{}, false
	}
	entry, found := p.cache.Get(ctx, c.cacheKey(), c.entry.Cache.Stale)
	notice := fmt.Sprintf("%s failed (%s), so this is an earlier result, which %s.", c.Tool, reason.Type, ageInWords(entry))
	return answer{Entry: entry, source: tool.FromStale, notice: notice, rescued: tool.ByStale}, found
}

func (c *call) cacheKey() string {
	t := c.entry
	scope := fmt.Sprintf("%s %s %d %s", t.upstream.identity, t.Fingerprint, t.MaxResultBytes, t.DefaultArguments.JSON())
	return cache.Key(c.Client.Owner(), scope, c.hash(nil))
}

func ageInWords(entry cache.Entry) string {
	return "is " + tool.InWords(entry.Age().Seconds()) + " old"
}
