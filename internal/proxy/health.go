package proxy

import (
	"slices"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// countHealth shows the operator how an attempt ended, or that an open circuit refused it.
func (c *call) countHealth(failure *tool.Failure) {
	// One user's dead token or spent quota says nothing of the upstream.
	if failure != nil && (failure.Type == tool.Auth || failure.Type == tool.Quota || failure.Type == tool.RateLimit) && c.usesOwnCredential() {
		return
	}
	c.entry.upstream.health.Count(c.entry.Name, failure)
}

// countGaveUp shows the operator an attempt that had no answer when its caller gave up.
func (c *call) countGaveUp(started time.Time) {
	c.entry.upstream.health.Abandoned(c.entry.Name, started)
}

func (c *call) usesOwnCredential() bool {
	return slices.ContainsFunc(c.catalog.config.Upstreams, func(u *config.Upstream) bool {
		return u.Name == c.entry.Upstream && takesUsersCredentials(u)
	})
}

func takesUsersCredentials(u *config.Upstream) bool {
	return slices.ContainsFunc(u.CallerHeaders, func(name string) bool { return name != tool.UserHeader })
}
