package service

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"toolproxy/internal/config"
)

// pollInterval is how often the files are looked at. Polling follows an editor's
// rename and a ConfigMap's symlink swap with no special case, on any file system.
const pollInterval = 200 * time.Millisecond

// Watch reloads the config at path when it, or a file that it names, has been
// saved, and at each signal on hangup. The config in force began to be read at
// loadedAt. Watch returns when ctx ends.
func (s *Service) Watch(ctx context.Context, path string, loadedAt time.Time, hangup <-chan os.Signal) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return // a pipe cannot be read again
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	s.reloads.inForce = readOrNil(path)
	previous := s.look()
	tried := maps.Clone(previous)
	// A file that was saved while the proxy was starting has not been tried.
	maps.DeleteFunc(tried, func(_ string, info os.FileInfo) bool { return info != nil && info.ModTime().After(loadedAt) })
	for {
		forced := false
		select {
		case <-ctx.Done():
			return
		case <-hangup:
			forced = true
		case <-ticker.C:
		}
		// A change counts once it has stood for a whole interval, since a file
		// that is still being written may well be valid.
		current := s.look()
		if forced || current.changedSince(tried) && !current.changedSince(previous) {
			s.reload(ctx, path)
			tried = current
		}
		previous = current
	}
}

// fileStates holds the state of each file by its path. A missing file's is nil.
type fileStates map[string]os.FileInfo

// look includes the files of a refused config, since saving one of them may mend it.
func (s *Service) look() fileStates {
	states := fileStates{}
	for _, path := range slices.Concat(s.proxy.Catalog().Files, s.reloads.named) {
		states[path], _ = os.Stat(path)
	}
	return states
}

func (now fileStates) changedSince(before fileStates) bool {
	for path, a := range now {
		b := before[path]
		same := a == nil && b == nil || os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
		if !same {
			return true
		}
	}
	return false
}

func namedFiles(cfg *config.Config) (paths []string) {
	for _, u := range cfg.Upstreams {
		if u.OpenAPI != nil && u.OpenAPI.Path != "" {
			paths = append(paths, u.OpenAPI.Path)
		}
	}
	return append(paths, cfg.Files...)
}
