package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// discover finds out whether the server is a node of a cluster.
func (m *monitor) discover(ctx context.Context) error {
	if m.nodes != nil || m.options.sentinel != nil {
		return nil
	}
	client := m.newClient()
	defer client.Close()
	var info string
	err := await(ctx, time.Second, func(ctx context.Context) (err error) {
		info, err = client.Info(ctx, "cluster").Result()
		return err
	})
	if _, refused := errors.AsType[redis.Error](err); refused {
		return nil // INFO may be forbidden; the probe tells if more is wrong
	}
	if err == nil && strings.Contains(info, "cluster_enabled:1") {
		m.nodes = []string{m.options.Addr}
	}
	return err
}

// learnNodes lets a later connection do without the node that the URL names.
func (m *monitor) learnNodes(ctx context.Context, client redis.UniversalClient) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return
	}
	var mu sync.Mutex
	m.nodes = []string{m.options.Addr}
	_ = cluster.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		m.nodes = append(m.nodes, node.Options().Addr)
		return nil
	})
}

// probeKeys returns one key for each primary. ForEachMaster would not do: after
// a failover it can still list the dead one.
func probeKeys(ctx context.Context, client redis.UniversalClient, name string) ([]string, error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return []string{name}, nil
	}
	byPrimary := map[*redis.Client]string{}
	for i := range 1000 { // enough to reach every primary of a large cluster
		key := name + strconv.Itoa(i)
		primary, err := cluster.MasterForKey(ctx, key)
		if err != nil {
			return nil, err
		}
		byPrimary[primary] = key
	}
	return slices.Collect(maps.Values(byPrimary)), nil
}

func clusterOptions(o *redis.Options, nodes []string) *redis.ClusterOptions {
	return &redis.ClusterOptions{
		Addrs:                    nodes,
		Username:                 o.Username,
		Password:                 o.Password,
		TLSConfig:                o.TLSConfig,
		Dialer:                   o.Dialer,
		ConnMaxIdleTime:          o.ConnMaxIdleTime,
		PoolSize:                 o.PoolSize,
		MaxRetries:               o.MaxRetries,
		DialerRetries:            o.DialerRetries,
		ContextTimeoutEnabled:    o.ContextTimeoutEnabled,
		Protocol:                 o.Protocol,
		DisableIdentity:          o.DisableIdentity,
		MaintNotificationsConfig: o.MaintNotificationsConfig,
	}
}
