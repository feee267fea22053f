package main

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"toolproxy/bench/rig"
)

const (
	// The system at work has one core to itself. The load, the upstream and Redis share the other.
	systemCore, loadCore = "0", "1"
	// Many short turns spread the machine's slow spells over all systems.
	rounds = 15
)

// field is the running systems, and behind them an nginx and an MCP server, each with TLS and a 1 KB reply, and a Redis.
type field struct {
	contenders               []contender
	origin, mcpOrigin, redis *rig.Process
}

type contender struct {
	system
	proxy *rig.Process
}

func startField(r *rig.Rig, names []string) (*field, error) {
	f := &field{}
	if err := f.startBackdrop(r); err != nil {
		f.stop()
		return nil, err
	}
	for _, s := range chosen(names, slices.Concat([]system{toolproxy}, peers, otherWays)...) {
		with := settings{Upstream: f.origin.Address, TLS: true, core: systemCore}
		if s.mcpUpstream {
			with.Upstream, with.MCP = f.mcpOrigin.Address, true
		}
		if s.redis {
			with.Store = f.redis.Address
		}
		if s.config != toolproxy.config {
			s.request = invokeRequest // a peer gets the same POST to pass on
		}
		var proxy *rig.Process
		var err error
		if with.Metrics, err = rig.FreeAddress(); err == nil {
			proxy, err = s.start(r, with)
		}
		if err != nil {
			f.stop()
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		f.contenders = append(f.contenders, contender{s, proxy})
	}
	return f, nil
}

func usualReply() string {
	var items []string
	for i := range 8 {
		items = append(items, fmt.Sprintf(`{"id":%d,"title":"A result with a title of usual length","url":"https://example.com/pages/of/results/%d","score":0.9%d}`, 1000+i, i, i))
	}
	return fmt.Sprintf(`{"query":"circuit breakers","total":8,"results":[%s],"next":%q}`, strings.Join(items, ","), marker)
}

func (f *field) startBackdrop(r *rig.Rig) (err error) {
	if f.origin, err = origin.start(r, settings{Reply: usualReply(), TLS: true, Endless: true, core: loadCore}); err != nil {
		return err
	}
	f.origin.URL = "https://" + f.origin.Address
	if f.mcpOrigin, err = mcpOrigin.start(r, settings{core: loadCore}); err != nil {
		return err
	}
	f.redis, err = startRedis(r, loadCore)
	return err
}

func startRedis(r *rig.Rig, core string) (*rig.Process, error) {
	address, err := rig.FreeAddress()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	return r.Start(address, pinned(core, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")...)
}

func (f *field) stop() {
	for _, c := range f.contenders {
		c.proxy.Stop()
	}
	for _, p := range []*rig.Process{f.origin, f.mcpOrigin, f.redis} {
		if p != nil {
			p.Stop()
		}
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
