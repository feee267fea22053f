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

// field is the running systems, and behind them an nginx with a 1 KB reply and a Redis.
type field struct {
	contenders    []contender
	origin, redis *rig.Process
}

type contender struct {
	system
	proxy *rig.Process
}

func startField(r *rig.Rig, names []string) (*field, error) {
	f := &field{}
	if err := f.startBackdrop(r); err != nil {
		return nil, err
	}
	for _, s := range chosen(names, slices.Concat([]system{toolproxy}, peers, otherWays)...) {
		with := settings{Upstream: strings.TrimPrefix(f.origin.URL, "http://"), core: systemCore}
		if s.redis {
			with.Store = strings.TrimPrefix(f.redis.URL, "http://")
		}
		proxy, err := s.start(r, with)
		if err != nil {
			f.stop()
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		f.contenders = append(f.contenders, contender{s, proxy})
	}
	return f, nil
}

func (f *field) startBackdrop(r *rig.Rig) (err error) {
	var items []string
	for i := range 8 {
		items = append(items, fmt.Sprintf(`{"id":%d,"title":"A result with a title of usual length","url":"https://example.com/pages/of/results/%d","score":0.9%d}`, 1000+i, i, i))
	}
	reply := fmt.Sprintf(`{"query":"circuit breakers","total":8,"results":[%s],"next":%q}`, strings.Join(items, ","), marker)
	if f.origin, err = origin.start(r, settings{Reply: reply, core: loadCore}); err != nil {
		return err
	}
	address, err := rig.FreeAddress()
	if err == nil {
		_, port, _ := net.SplitHostPort(address)
		f.redis, err = r.Start(address, pinned(loadCore, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")...)
	}
	if err != nil {
		f.origin.Stop()
	}
	return err
}

func (f *field) stop() {
	for _, c := range f.contenders {
		c.proxy.Stop()
	}
	f.origin.Stop()
	f.redis.Stop()
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
