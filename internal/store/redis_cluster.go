package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// discover finds out whether the server is a node of a cluster.
func (m *monitor) discover(ctx context.Context) error {
	if m.options.IsClusterMode || m.options.MasterName != "" {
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
	m.options.IsClusterMode = err == nil && strings.Contains(info, "cluster_enabled:1")
	return err
}

// learnNodes lets a later connection do without the node that the URL names.
func (m *monitor) learnNodes(ctx context.Context, client redis.UniversalClient) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return
	}
	var mu sync.Mutex
	m.options.Addrs = m.options.Addrs[:1]
	_ = cluster.ForEachShard(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		m.options.Addrs = append(m.options.Addrs, node.Options().Addr)
		return nil
	})
}

// primaries returns each primary, with a key that belongs to it. ForEachMaster
// would not do: after a failover it can still list the dead one.
func (m *monitor) primaries(ctx context.Context, client redis.UniversalClient) (map[*redis.Client]string, error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return map[*redis.Client]string{client.(*redis.Client): m.prefix + "probe"}, nil
	}
	keys := map[*redis.Client]string{}
	for i := range 1000 { // enough to reach every primary of a large cluster
		key := m.prefix + "probe" + strconv.Itoa(i)
		primary, err := cluster.MasterForKey(ctx, key)
		if err != nil {
			return nil, err
		}
		keys[primary] = key
	}
	return keys, nil
}
