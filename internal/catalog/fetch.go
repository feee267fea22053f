package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"toolproxy/internal/catalog/openapi"
	"toolproxy/internal/clock"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/upstream"
)

// The wait between fetches of a document grows up to a limit. The limit is longer
// after a refusal, such as a 404 or a page that is no document, which seldom mends itself.
const (
	firstWait      = 200 * time.Millisecond
	maxOutageWait  = 5 * time.Second
	maxRefusalWait = 30 * time.Second
)

// fetch is one try at a document. Its other fields are set once done is closed.
type fetch struct {
	done     chan struct{}
	document *openapi.Document
	err      error
}

func startFetch(ctx context.Context, u *config.Upstream, secrets []string) *fetch {
	f := &fetch{done: make(chan struct{})}
	go func() {
		defer close(f.done)
		documents := upstream.NewDocuments(u, upstream.Options{Redactor: redact.New(secrets...)})
		defer documents.Close()
		f.document, f.err = openapi.ImportURL(ctx, u.OpenAPI.URL, documents, u.Reserved())
	}()
	return f
}

// wait reports whether the fetch has ended, by the end of ctx at the latest.
func (f *fetch) wait(ctx context.Context) bool {
	select {
	case <-f.done:
	case <-ctx.Done():
	}
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// awaitDocument gives a source the tools of its document, if that comes in time.
func (l Loader) awaitDocument(ctx context.Context, s *source) (found Findings) {
	u, f, state := s.upstream, s.firstFetch, s.state.Load()
	switch {
	case !f.wait(ctx):
		state.problem = fmt.Sprintf("the document has not come from %s yet", u.OpenAPI.URL.Host)
	case f.err != nil:
		state.problem = f.err.Error()
	default:
		state.tools, found = l.importDocument(u, f.document)
		state.document, state.complete, s.firstFetch = f.document, true, nil
		return found
	}
	if l.Strict {
		found.fail(u.OpenAPI.Origin, "%s", state.problem)
		return found
	}
	state.late = true
	if state.document = l.Previous.documentFor(u); state.document == nil {
		found.warn(u.OpenAPI.Origin, "%s; its tools join when it answers", state.problem)
		return found
	}
	// The config may be written for a newer document, so its mistakes are only warnings.
	state.tools, found = l.importDocument(u, state.document)
	found = Findings{Warnings: append(found.Mistakes, found.Warnings...)}
	found.warn(u.OpenAPI.Origin, "%s; the last one stays in use until it answers", state.problem)
	return found
}

// documentFor returns the last document of what is still the same API, or nil.
func (c *Catalog) documentFor(u *config.Upstream) *openapi.Document {
	if c == nil {
		return nil
	}
	for _, s := range c.sources {
		old, document := s.upstream, s.state.Load().document
		if document != nil && old.OpenAPI.URL != nil && old.Name == u.Name && (old.URL.String() == u.URL.String() || old.OpenAPI.URL.String() == u.OpenAPI.URL.String()) {
			return document
		}
	}
	return nil
}

// Follow keeps fetching the documents that loading went without, until Close.
// When one has come, and Tools returns its tools, Follow calls joined.
func (c *Catalog) Follow(joined func(u *config.Upstream, found Findings)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.stopFollowing = cancel
	for _, s := range c.sources {
		if s.firstFetch == nil {
			continue
		}
		go func() {
			defer s.markTried()
			if document := s.follow(ctx, c.Secrets); document != nil {
				tools, found := Loader{}.importDocument(s.upstream, document)
				s.state.Store(&sourceState{tools: tools, complete: true, late: true, document: document})
				joined(s.upstream, found)
			}
		}()
	}
}

// follow returns the document once a fetch brings it, or nil if ctx ends first.
func (s *source) follow(ctx context.Context, secrets []string) *openapi.Document {
	waits := backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstWait), backoff.WithMaxInterval(maxRefusalWait), backoff.WithMaxElapsedTime(0))
	for f := s.firstFetch; f.wait(ctx); f = startFetch(ctx, s.upstream, secrets) {
		if f.err == nil {
			return f.document
		}
		state := *s.state.Load()
		state.problem = f.err.Error()
		s.state.Store(&state)
		s.markTried()

		wait := waits.NextBackOff()
		if failure, ok := errors.AsType[*upstream.DocumentError](f.err); ok && failure.Temporary() {
			wait = min(wait, maxOutageWait)
		}
		if !clock.Sleep(ctx, wait) {
			break
		}
	}
	return nil
}

// Close ends Follow.
func (c *Catalog) Close() {
	if c.stopFollowing != nil {
		c.stopFollowing()
	}
}

// Fetching reports whether loading went without a document.
func (c *Catalog) Fetching() bool {
	return slices.ContainsFunc(c.sources, func(s *source) bool { return s.firstFetch != nil })
}

// AwaitTried waits until the first fetch of each document has failed or joined, or until ctx ends.
func (c *Catalog) AwaitTried(ctx context.Context) {
	for _, s := range c.sources {
		if s.firstFetch != nil {
			select {
			case <-s.tried.Done():
			case <-ctx.Done():
			}
		}
	}
}

// Problem says why the named upstream lacks its current document, or is empty.
func (c *Catalog) Problem(upstream string) string {
	for _, s := range c.sources {
		if s.upstream.Name == upstream {
			return s.state.Load().problem
		}
	}
	return ""
}
