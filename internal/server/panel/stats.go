package panel

import (
	"context"
	"time"

	"toolproxy/internal/repair"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
)

// storeTimeout keeps a slow store from holding up the rest of the page.
const storeTimeout = 2 * time.Second

// stats is the reply of GET /debug/stats.
type stats struct {
	Version   string          `json:"version"`
	Now       time.Time       `json:"now"` // the page counts from this, as a browser's clock may be off
	StartedAt time.Time       `json:"started_at"`
	Reload    ReloadStatus    `json:"reload"`
	Store     store.Status    `json:"store"`
	Upstreams []upstreamStats `json:"upstreams"`
	activity
	Counts   counts                    `json:"counts"`
	Found    *found                    `json:"found,omitzero"`
	Blocked  []blockedSession          `json:"blocked_sessions"`
	Failures []telemetry.RecentFailure `json:"recent_failures"`
}

type blockedSession struct {
	repair.BlockedSession
	User string `json:"user,omitzero"`
}

type upstreamStats struct {
	telemetry.UpstreamStatus
	Counts counts `json:"counts"`
}

func (p *Panel) stats(ctx context.Context, filter string) stats {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	metrics := p.metrics()
	s := stats{
		Version: p.Version, Now: time.Now(), StartedAt: p.started, Reload: p.Reload(), Store: store.Status{Kind: "memory", Up: true},
		activity: activityOf(metrics.tools, p.Telemetry.Plots(), filter), Counts: metrics.total,
		Found: p.search(ctx, filter), Failures: p.Telemetry.RecentFailures(),
	}
	if p.Store != nil {
		s.Store = p.Store.Status()
	}
	for _, block := range p.Proxy.Sessions().Blocked(ctx) {
		owner := callerOf(block.Client)
		block.Client = owner.Client
		s.Blocked = append(s.Blocked, blockedSession{block, owner.User})
	}
	for _, status := range p.Proxy.Upstreams() {
		s.Upstreams = append(s.Upstreams, upstreamStats{status, metrics.upstreams[status.Name]})
	}
	return s
}
