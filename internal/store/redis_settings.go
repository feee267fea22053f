package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const checkSettingsEvery = 30 * time.Second

const infoRefused = "Redis refuses INFO, so the proxy cannot tell whether it keeps idempotency keys, or how full it is. Grant this user +info."

// checkSettings warns of settings with which Redis may lose idempotency keys.
func (m *monitor) checkSettings(ctx context.Context, client redis.UniversalClient) {
	m.settingsChecked = time.Now()
	var warnings []string
	err := await(ctx, probeTimeout, func(ctx context.Context) error {
		primaries, err := m.primaries(ctx, client)
		for primary := range primaries {
			info, err := primary.Info(ctx).Result()
			if _, refused := errors.AsType[redis.Error](err); refused {
				warnings = append(warnings, infoRefused)
			} else if err != nil {
				return err
			}
			warnings = append(warnings, settingWarnings(info)...)
		}
		return err
	})
	if err != nil {
		return // the probes decide whether the store is down
	}
	slices.Sort(warnings)
	warnings = slices.Compact(warnings)
	m.infoRefused.Store(slices.Contains(warnings, infoRefused))

	m.mu.Lock()
	known := m.status.Warnings
	m.status.Warnings = warnings
	m.mu.Unlock()
	for _, warning := range warnings {
		if !slices.Contains(known, warning) {
			m.log.Warn(warning)
		}
	}
}

func settingWarnings(info string) (warnings []string) {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	if policy := fields["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		warnings = append(warnings, "Redis may evict idempotency keys, and their writes could then run again: its maxmemory-policy is "+policy+". Set it to noeviction.")
	}
	if fields["aof_enabled"] == "0" && fields["connected_slaves"] == "0" {
		warnings = append(warnings, "Redis may lose idempotency keys at a restart, and their writes could then run again: appendonly is off, and it has no replica. "+
			"Set appendonly to yes. On a managed service that lacks that setting, such as ElastiCache, add a replica with automatic failover (Multi-AZ).")
	}
	return warnings
}
