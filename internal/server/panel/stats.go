package panel

import (
	"cmp"
	"context"
	"time"

	"toolproxy/internal/repair"
	"toolproxy/internal/telemetry"
)

// blockedTimeout keeps a slow store from holding up the rest of the page.
const blockedTimeout = 2 * time.Second

// stats is the reply of GET /debug/stats.
type stats struct {
	Version   string          `json:"version"`
	Now       time.Time       `json:"now"` // the page counts from this, as a browser's clock may be off
	StartedAt time.Time       `json:"started_at"`
	Reload    ReloadStatus    `json:"reload"`
	Store     storeStats      `json:"store"`
	Upstreams []upstreamStats `json:"upstreams"`
	activity
	AllTools  toolCounts                `json:"all_tools"`
	Listening uint64                    `json:"listening_writes"`
	Pending   uint64                    `json:"pending_calls"`
	Found     *found                    `json:"found,omitzero"`
	Blocked   []blockedSession          `json:"blocked_sessions"`
	Failures  []telemetry.RecentFailure `json:"recent_failures"`
}

type blockedSession struct {
	repair.BlockedSession
	User string `json:"user,omitzero"`
}

type upstreamStats struct {
	telemetry.UpstreamStatus
	upstreamCounts
}

type storeStats struct {
	Kind            string    `json:"kind"` // memory, file or redis
	Up              bool      `json:"up"`
	Since           time.Time `json:"since,omitzero"`
	Errors          uint64    `json:"errors"`
	LastError       string    `json:"last_error,omitzero"`
	Warnings        []string  `json:"warnings"`
	Sharing         bool      `json:"fleet_sharing"`
	Replicas        uint64    `json:"fleet_replicas"`
	IdempotencyKeys uint64    `json:"idempotency_keys"`
	Undelivered     uint64    `json:"idempotency_undelivered"`
}

func (p *Panel) stats(ctx context.Context, filter string) stats {
	ctx, cancel := context.WithTimeout(ctx, blockedTimeout)
	defer cancel()
	activity, counts := p.history.current(filter)
	s := stats{
		Version: p.Version, Now: time.Now(), StartedAt: p.started, Reload: p.Reload(), Store: p.storeStats(counts),
		Pending: counts.gauges["pending_calls"], Listening: counts.gauges["listening_writes"],
		activity: activity, AllTools: counts.all, Found: p.search(ctx, filter), Failures: p.Telemetry.RecentFailures(),
	}
	for _, block := range p.Proxy.Sessions().Blocked(ctx) {
		owner := callerOf(block.Client)
		block.Client = owner.Client
		s.Blocked = append(s.Blocked, blockedSession{block, owner.User})
	}
	for _, status := range p.Proxy.Upstreams() {
		s.Upstreams = append(s.Upstreams, upstreamStats{status, *cmp.Or(counts.upstreams[status.Name], &upstreamCounts{})})
	}
	return s
}

func (p *Panel) storeStats(c counts) storeStats {
	s := storeStats{
		Kind: "memory", Up: true,
		IdempotencyKeys: c.gauges["idempotency_keys"], Undelivered: c.gauges["idempotency_undelivered"],
		Sharing: c.gauges["fleet_sharing"] == 1, Replicas: c.gauges["fleet_replicas"],
	}
	if p.Store != nil {
		status := p.Store.Status()
		s.Kind, s.Up, s.Since, s.Errors, s.LastError = status.Kind, status.Up, status.Since, status.Errors, status.LastError
		s.Warnings = status.Warnings
	}
	return s
}
