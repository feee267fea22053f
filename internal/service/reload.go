package service

import (
	"bytes"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/server/panel"
	"toolproxy/internal/store"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/textfile"
)

// reloads is the record of the config's reloads.
type reloads struct {
	status            atomic.Pointer[panel.ReloadStatus]
	accepted, refused atomic.Uint64
	// Only Watch's goroutine uses these two.
	inForce []byte   // the text of the config in force
	named   []string // the files that the last config named, even if it was refused
}

func (s *Service) reportReloads(cfg *catalog.Catalog) {
	s.loaded(cfg)
	s.telemetry.Gauge("config_last_reload_successful", "0 while the config file is refused and an older one is in force.",
		func() float64 { return telemetry.Flag(s.reloadStatus().Refused == "") })
	s.telemetry.Counter("config_reloads_total", "Reloads that took effect.", func() float64 { return float64(s.reloads.accepted.Load()) })
	s.telemetry.Counter("config_reload_failures_total", "Reloads that were refused.", func() float64 { return float64(s.reloads.refused.Load()) })
}

func (s *Service) reloadStatus() panel.ReloadStatus { return *s.reloads.status.Load() }

func (s *Service) loaded(cfg *catalog.Catalog) {
	s.reloads.status.Store(&panel.ReloadStatus{LoadedAt: time.Now()})
	for _, warning := range cfg.Warnings.Summary() {
		s.Log.Warn(warning)
	}
}

// reload puts the file at path in force, or leaves the old config and says why.
// It does all that can fail before it changes anything.
func (s *Service) reload(ctx context.Context, path string) {
	old, text := s.proxy.Config(), readOrNil(path)
	next, err := config.Load(path)
	if next != nil {
		next.SkipOwnAddress(s.options.Listen)
		s.reloads.named = namedFiles(next)
	}
	cfg, err := catalog.Loader{Previous: s.proxy.Catalog()}.Build(ctx, next, err)
	if err == nil {
		err = looksUnfinished(old, next, text, s.reloads.inForce)
	}
	if err != nil {
		status := s.reloadStatus()
		status.Refused, status.RefusedAt = s.redactor.String(err.Error()), time.Now()
		s.reloads.status.Store(&status)
		s.reloads.refused.Add(1)
		s.Log.Error("reload refused; the old config stays in force", zap.String("file", path), zap.Error(err))
		return
	}
	if changed := needRestart(old, next); len(changed) > 0 {
		s.Log.Warn("some changes take effect only after a restart", zap.Strings("keys", changed))
	}
	s.proxy.Reload(ctx, cfg)
	s.loaded(cfg)
	s.reloads.inForce = text
	s.reloads.accepted.Add(1)
	s.Log.Info("config reloaded", zap.String("file", path))
}

// needRestart lists the changed keys that size or open something at the start.
func needRestart(old, next *config.Config) (keys []string) {
	note := func(key string, changed bool) {
		if changed {
			keys = append(keys, key)
		}
	}
	a, b := old.Limits, next.Limits
	note("listen", old.Listen != next.Listen)
	note("store", !sameRedis(old.Store, next.Store) || old.StoreFile != next.StoreFile)
	note("limits.max_sessions", a.MaxSessions != b.MaxSessions)
	note("limits.session_idle", a.SessionIdle != b.SessionIdle)
	note("limits.max_cache_bytes", a.MaxCacheBytes != b.MaxCacheBytes)
	note("limits.max_buffered_bytes", a.MaxBufferedBytes != b.MaxBufferedBytes)
	note("limits.max_local_tools", a.MaxLocalTools != b.MaxLocalTools)
	note("limits.request_timeout", a.RequestTimeout != b.RequestTimeout)
	return keys
}

func sameRedis(a, b store.RedisOptions) bool {
	return a.URL == b.URL && a.Prefix == b.Prefix && a.Cluster == b.Cluster && a.RootCAs.Equal(b.RootCAs)
}

var namesUpstreams = regexp.MustCompile(`upstreams|mcpServers|servers`)

// looksUnfinished finds the signs of a file that is valid, but only part of what was meant.
func looksUnfinished(old, next *config.Config, text, inForce []byte) error {
	switch {
	case cutMidLine(text, inForce):
		return errors.New("the file looks half-written: it is the old one, cut off inside a line; end it with a line break if that is meant")
	case listsClients(old) && !listsClients(next):
		return errors.New("it drops all clients; restart the proxy if that is meant")
	case len(old.Upstreams) > 0 && len(next.Upstreams) == 0 && !namesUpstreams.Match(textfile.Decode(text)):
		return errors.New("it drops all upstreams; write `upstreams: {}` if that is meant")
	default:
		return nil
	}
}

func listsClients(cfg *config.Config) bool {
	return slices.ContainsFunc(cfg.Clients, func(c config.Client) bool { return c.Name != config.KeyVariable })
}

// cutMidLine reports whether text is the start of what was in force, ending
// inside a line. Such a file is often still valid YAML, but nobody meant it.
func cutMidLine(text, inForce []byte) bool {
	rest, isStart := bytes.CutPrefix(inForce, text)
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return isStart && !bytes.HasSuffix(text, []byte("\n")) && len(bytes.TrimSpace(line)) > 0
}

// readOrNil leaves it to config.Load to say what is wrong with a file.
func readOrNil(path string) []byte {
	text, _ := os.ReadFile(path)
	return text
}
