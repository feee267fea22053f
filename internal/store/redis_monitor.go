package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// A frozen store delays a call by slowAfter plus probeTimeout, once.
const (
	slowAfter      = 40 * time.Millisecond
	probeTimeout   = 140 * time.Millisecond
	probeTick      = 10 * time.Millisecond
	commandTimeout = 2 * time.Second
	probeEvery     = 2 * time.Second
	reconnectEvery = 200 * time.Millisecond
)

// monitor alone decides whether the store is up. It probes when an operation
// is slow or fails, on connections that never queue behind operations.
type monitor struct {
	*Redis
	options redis.UniversalOptions // with what it has learnt of a cluster
	log     *zap.Logger
	tried   func() // called after each try to connect

	settingsChecked time.Time
}

func (m *monitor) run(ctx context.Context) {
	defer close(m.stopped)
	defer m.setConnection(nil)
	for {
		next := time.After(reconnectEvery) // started first, so that a long-lived connection is replaced at once
		err := m.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if err = m.record(err); m.setConnection(nil) {
			m.log.Warn(downMessage, zap.Error(err))
		}
		m.tried()
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

// serve connects, and keeps the store up until a probe fails. It always makes
// new connections, as those from before an outage may be dead without a sign.
func (m *monitor) serve(ctx context.Context) error {
	if err := m.discover(ctx); err != nil {
		return err
	}
	prober, keys, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer prober.Close()
	if err := probe(ctx, probeTimeout, prober, keys); err != nil {
		return err
	}
	client, _, err := m.connect(ctx)
	if err != nil {
		return err
	}
	m.learnNodes(ctx, client)
	m.checkSettings(ctx, prober)
	m.setConnection(&connection{client: client, lost: make(chan struct{})})
	m.log.Info("the store is up", zap.Bool("cluster", m.options.IsClusterMode))
	m.tried()
	for {
		select {
		case <-m.probeWanted:
		case <-time.After(probeEvery): // this also keeps the prober's connection open, so that a probe is one round trip
			if time.Since(m.settingsChecked) > checkSettingsEvery {
				m.checkSettings(ctx, prober)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := probe(ctx, probeTimeout, prober, keys); err != nil {
			return err
		}
	}
}

// connect returns a client that has passed a probe, and the keys to probe with.
// It allows more time than a probe does, as it takes several round trips.
func (m *monitor) connect(ctx context.Context) (redis.UniversalClient, []string, error) {
	client := m.newClient()
	var keys []string
	err := await(ctx, commandTimeout, func(ctx context.Context) error {
		primaries, err := m.primaries(ctx, client)
		keys = slices.Collect(maps.Values(primaries))
		return err
	})
	if err == nil {
		err = probe(ctx, commandTimeout, client, keys)
	}
	if err != nil {
		_ = client.Close()
		return nil, nil, err
	}
	return client, keys, nil
}

func (m *monitor) newClient() redis.UniversalClient {
	options := m.options
	options.Addrs = slices.Clone(options.Addrs) // go-redis reorders them
	return redis.NewUniversalClient(&options)
}

// probe is a write that changes nothing, so that a store which is full,
// read-only or paused fails it too.
func probe(ctx context.Context, limit time.Duration, client redis.UniversalClient, keys []string) error {
	return await(ctx, limit, func(ctx context.Context) error {
		pipe := client.Pipeline()
		for _, key := range keys {
			pipe.Do(ctx, "set", key, "", "xx")
		}
		cmds, err := pipe.Exec(ctx) // err is only the first command's
		for _, cmd := range cmds {
			if errors.Is(err, redis.Nil) || err == nil {
				err = cmd.Err()
			}
		}
		if errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
}

// await runs f for at most limit. It counts ticks instead of reading the clock:
// a stalled process misses ticks, and so does not blame the store for its stall.
func await(ctx context.Context, limit time.Duration, f func(context.Context) error) error {
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	tick := time.NewTicker(probeTick)
	defer tick.Stop()
	for range limit / probeTick {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
	return fmt.Errorf("no answer within %v", limit)
}

// setConnection marks the store as up, or as down if conn is nil.
func (m *monitor) setConnection(conn *connection) (changed bool) {
	old := m.connection.Swap(conn)
	changed = m.setUp(conn != nil)
	if old != nil {
		close(old.lost)
		_ = old.client.Close()
	}
	return changed
}
