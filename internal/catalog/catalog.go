// Package catalog makes tools of the config's entries, of OpenAPI documents and
// of the lists that MCP servers give. It fetches the documents that are at a URL.
package catalog

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolproxy/internal/config"
)

// documentWait is how long loading waits for the documents at URLs, all at
// once. One that takes longer joins when it has come.
const documentWait = 2 * time.Second

// Catalog is a config with its tools.
type Catalog struct {
	*config.Config
	// Warnings and Files hold the config's, and those of its documents.
	Warnings config.Mistakes
	Files    []string

	sources       []*source // one for each of Upstreams
	stopFollowing context.CancelFunc
}

// Loader loads catalogs. Its zero value is for a proxy that is starting.
type Loader struct {
	// Strict waits for every document, and makes a mistake of one that cannot
	// be fetched or gives no tools. A running proxy goes on without it.
	Strict bool
	// Previous is the catalog in force, whose documents stand in for those that
	// cannot be fetched now.
	Previous *Catalog
}

// Load reads a config file and builds its tools. If the file is wrong, the error is config.Mistakes.
func (l Loader) Load(ctx context.Context, path string) (*Catalog, error) {
	cfg, err := config.Load(path)
	return l.Build(ctx, cfg, err)
}

// Parse is Load for a file's bytes. Relative paths start at dir.
func Parse(ctx context.Context, data []byte, dir string) (*Catalog, error) {
	cfg, err := config.Parse(data, dir)
	return Loader{}.Build(ctx, cfg, err)
}

// Build is Load for what config.Load returned. It goes on after the config's own
// mistakes, so that all are reported at once.
func (l Loader) Build(ctx context.Context, cfg *config.Config, err error) (*Catalog, error) {
	mistakes, wrong := errors.AsType[config.Mistakes](err)
	if err != nil && !wrong {
		return nil, err
	}
	c := &Catalog{Config: cfg, Files: slices.Clone(cfg.Files)}
	found := Findings{mistakes, slices.Clone(cfg.Warnings)}
	for _, u := range cfg.Upstreams {
		c.sources = append(c.sources, l.openSource(ctx, c, u, &found))
	}
	if !l.Strict {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, documentWait)
		defer cancel()
	}
	for _, s := range c.sources {
		if s.firstFetch != nil {
			found.add(l.awaitDocument(ctx, s))
		}
	}
	// Only the mistakes count here. The warnings depend on the MCP servers' lists.
	_, merged := c.Tools(nil)
	if found.add(Findings{Mistakes: merged.Mistakes}); len(found.Mistakes) > 0 {
		return nil, found.Mistakes.Tidy(cfg.Secrets)
	}
	c.Warnings = found.Warnings.Tidy(cfg.Secrets)
	return c, nil
}
