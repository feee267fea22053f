package mcpclient

import (
	"cmp"
	"context"
	"errors"

	"toolproxy/internal/mcpwire"
)

// SyncSubscriptions makes the subscriptions on the caller's connection those of the
// audience. It returns the server's refusal of the URI that has just been added, if any.
func (v Server) SyncSubscriptions(ctx context.Context, added string) error {
	c := v.pool.find(v.scope)
	if added != "" || c == nil && len(v.pool.subscriptions(v.scope)) > 0 {
		failure := v.withSession(ctx, func(*session) {})
		// On a connection that is down, the next session starts with them.
		if c = v.own(); c == nil {
			return errors.New(describe(failure))
		}
	}
	if c == nil {
		return nil
	}
	return c.syncSubscriptions(ctx, added)
}

// subscriptions returns the URIs that anyone watches on a connection.
func (p *Pool) subscriptions(scope string) []string {
	if audience := p.shared.audience.Load(); audience != nil {
		return (*audience).Subscriptions(Scope{p.config.Name, p, scope})
	}
	return nil
}

func (c *Client) syncSubscriptions(ctx context.Context, added string) (refusal error) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	s, uris := c.liveSession(), c.pool.subscriptions(c.currentScope())
	if c.watched.Store(len(uris) > 0); s == nil {
		return nil // the next session starts with them
	}
	wanted := map[string]bool{}
	for _, uri := range uris {
		if wanted[uri] = true; s.subscribed[uri] != nil {
			continue
		}
		if unsubscribe, f := s.subscribe(ctx, uri); f == nil {
			s.subscribed[uri] = unsubscribe
		} else if uri == added {
			refusal = cmp.Or(f.rpc, mcpwire.AsRPCError(errors.New(describe(&f.Failure))))
		}
	}
	for uri, unsubscribe := range s.subscribed {
		if !wanted[uri] {
			delete(s.subscribed, uri)
			unsubscribe()
		}
	}
	return refusal
}

func (s *session) subscribe(ctx context.Context, uri string) (unsubscribe func(), _ *failed) {
	if !s.sessionless() {
		params := mcpwire.Object{}.Set("uri", uri)
		_, f := s.ownRequest(ctx, "resources/subscribe", params)
		return func() { _, _ = s.ownRequest(s.usable, "resources/unsubscribe", params) }, f
	}
	poll(s.acknowledged) // an earlier one is not for this
	listening, unsubscribe := context.WithCancel(s.usable)
	go s.listenFor(listening, mcpwire.Object{}.Set("resourceSubscriptions", []string{uri}))
	ctx, cancel := context.WithTimeout(ctx, s.client.timing.grace)
	defer cancel()
	select {
	case <-s.acknowledged:
	case <-ctx.Done():
	}
	return unsubscribe, nil
}
