package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"toolproxy/internal/testutil/redistest"
)

func startFleet(t *testing.T, store, config string, sharing float64) (a, b *proxy) {
	config += "store: " + store + "\n"
	a, b = startProxy(t, config), startProxy(t, config)
	for _, p := range []*proxy{a, b} {
		eventually(t, "it has joined", func() bool {
			return p.metric("toolproxy_store_up") == 1 && p.metric("toolproxy_fleet_sharing") == sharing
		})
	}
	return a, b
}

func TestReplicasShareRatesAndNoCircuit(t *testing.T) {
	for name, store := range map[string]func(*testing.T) string{
		"one server": func(t *testing.T) string { return redistest.Start(t).URL() },
		"a cluster":  func(t *testing.T) string { return redistest.StartCluster(t)[0].URL() },
		"the ACL user of the docs": func(t *testing.T) string {
			return aclUser(t, "~toolproxy:* +get +set +del +eval +ping +time +lindex +rpush +ltrim +pexpire")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := startAPI(t, statusFromQuery)
			a, b := startFleet(t, store(t), apiConfig(api.URL, "breaker: {failure_threshold: 1, reset_timeout: 1h}")+
				"  rated: {url: "+api.URL+", shared_rate_limit: 3/h, tools: {rated: {path: /}}}\n", 1)

			a.invoke(getStatus(500))
			if o := b.invoke(getStatus(200)); o.Status != "ok" || a.metric(breakerState) != 2 || b.metric(breakerState) != 0 {
				t.Errorf("beside a replica whose breaker is open: %s", o)
			}
			eventually(t, "they know of each other", func() bool { return a.metric("toolproxy_fleet_replicas") == 2 })

			for i, p := range []*proxy{a, b, b, a, b} {
				if o := p.invoke(`{"tool": "rated", "arguments": {"status": 200}}`); (o.Status == "ok") != (i < 3) || i >= 3 && *o.RetryAfter < 3000 {
					t.Errorf("call %d of 3 an hour: %s", i+1, o)
				}
			}
		})
	}
}

func aclUser(t *testing.T, rules string) string {
	redis := redistest.Start(t)
	command := []any{"acl", "setuser", "proxy", "on", ">its-password", "resetchannels"}
	for _, rule := range strings.Fields(rules) {
		command = append(command, rule)
	}
	if err := redis.Do(command...).Err(); err != nil {
		t.Fatal(err)
	}
	return "redis://proxy:its-password@" + redis.Addr
}

func TestAReplicaThatMayNotShareGoesOnAlone(t *testing.T) {
	t.Parallel()
	api := startAPI(t, statuses(200))
	a, _ := startFleet(t, aclUser(t, "~toolproxy:* +get +set +del +eval"), apiConfig(api.URL, "shared_rate_limit: 2/h"), 0)
	for i := range 3 {
		if o := a.invoke(fmt.Sprintf(`{"tool": "send", "idempotency_key": "%d"}`, i)); (o.Status == "ok") != (i < 2) {
			t.Errorf("call %d: %s", i+1, o)
		}
	}
	eventually(t, "the log says why", func() bool { return strings.Contains(a.Log(), "may not share") })
}

func TestAReplicaThatMayCountOthersButNotBookIsNotSharing(t *testing.T) {
	t.Parallel()
	api := startAPI(t, statuses(200))
	a, _ := startFleet(t, aclUser(t, "~toolproxy:* +get +set +del +eval +time"), apiConfig(api.URL, "shared_rate_limit: 100/s"), 1)
	eventually(t, "the metric shows it", func() bool {
		return a.invoke(`{"tool": "get"}`).Status == "ok" && a.metric("toolproxy_fleet_sharing") == 0
	})
}

func TestWithoutItsStoreAReplicaKeepsToItsShareOfTheRate(t *testing.T) {
	for name, fail := range map[string]func(*redistest.Server){"dead": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api, redis := startAPI(t, statuses(200)), redistest.Start(t)
			a, b := startFleet(t, redis.URL(), apiConfig(api.URL, "shared_rate_limit: 10/h"), 1)
			eventually(t, "they know of each other", func() bool {
				return a.metric("toolproxy_fleet_replicas") == 2 && b.metric("toolproxy_fleet_replicas") == 2
			})
			fail(redis)
			var answered atomic.Int64
			inParallel(40, func(i int) {
				if []*proxy{a, b}[i%2].invoke(`{"tool": "get"}`).Status == "ok" {
					answered.Add(1)
				}
			})
			if answered.Load() != 10 {
				t.Errorf("%d calls were answered", answered.Load())
			}
		})
	}
}
