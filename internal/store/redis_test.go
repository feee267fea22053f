package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/testutil/redistest"
)

func TestRedisGoesDownAndComesBack(t *testing.T) {
	t.Parallel()
	command := func(args ...any) func(*redistest.Server) { return func(s *redistest.Server) { s.Do(args...) } }
	for name, c := range map[string]struct {
		harm, heal func(*redistest.Server)
		says       string
	}{
		"frozen":    {(*redistest.Server).Freeze, (*redistest.Server).Thaw, "no answer"},
		"restarted": {(*redistest.Server).Kill, (*redistest.Server).Restart, ""},
		"full":      {command("config", "set", "maxmemory", 1), command("config", "set", "maxmemory", 0), "OOM"},
		"paused":    {command("client", "pause", 60_000, "write"), command("client", "unpause"), "no answer"},
		"cut off from its replicas": {
			command("config", "set", "min-replicas-to-write", 1), command("config", "set", "min-replicas-to-write", 0), "NOREPLICAS",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			r := connect(t, RedisOptions{URL: server.URL()})
			r.Swap(t.Context(), "before", nil, []byte("x"), time.Hour)

			c.harm(server)
			if swapped, _, err := r.Swap(t.Context(), "during", nil, []byte("x"), time.Hour); swapped || err == nil {
				t.Fatalf("Swap = %v, %v", swapped, err)
			}
			waitUntil(t, r, false)
			if _, err := r.Get(t.Context(), "before"); !errors.Is(err, ErrDown) {
				t.Errorf("while it is down, Get gives %v", err)
			}
			if status := r.Status(); status.Errors == 0 || status.LastError == "" || !strings.Contains(status.LastError, c.says) {
				t.Errorf("Status = %+v", status)
			}

			c.heal(server)
			waitUntil(t, r, true)
			if swapped, _, err := r.Swap(t.Context(), "after", nil, []byte("x"), time.Hour); !swapped {
				t.Errorf("afterwards, Swap gives %v", err)
			}
		})
	}
}

// A frozen store costs a call one wait, because only its first operation is sent.
func TestAFreezeIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := connect(t, RedisOptions{URL: server.URL()})
	server.Freeze()
	var group sync.WaitGroup
	for range 200 { // more than the pool has connections
		group.Go(func() {
			_, first := r.Get(t.Context(), "key")
			_, second := r.Get(t.Context(), "key")
			if !errors.Is(first, errLost) && !errors.Is(first, ErrDown) || !errors.Is(second, ErrDown) {
				t.Errorf("the errors are %q and %q", first, second)
			}
		})
	}
	group.Wait()
}

func TestASilentProbeEndsWithinThePromisedDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := await(t.Context(), probeTimeout, func(ctx context.Context) error { <-ctx.Done(); return nil })
		if delay := slowAfter + time.Since(start); err == nil || delay > 200*time.Millisecond {
			t.Errorf("%v after %v, which leaves a call no margin under 250ms", err, delay)
		}
	})
}

func TestHangUpsDoNotCountAgainstRedis(t *testing.T) {
	t.Parallel()
	r := connect(t, RedisOptions{URL: redistest.Start(t).URL()})
	for i := range 200 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond)
		r.Get(ctx, "key")
		cancel()
	}
	get(t, r, "key")
	if status := r.Status(); !status.Up || status.Errors != 0 {
		t.Errorf("Status = %+v", status)
	}
}

func TestOneBadKeyDoesNotTakeRedisDown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := connect(t, RedisOptions{URL: server.URL()})
	server.Do("lpush", defaultPrefix+"list", "x")
	for range 20 {
		if _, err := r.Get(t.Context(), "list"); err == nil || !strings.Contains(err.Error(), "WRONGTYPE") {
			t.Fatal(err)
		}
		get(t, r, "other")
	}
}

func TestAnIdleReplicaNoticesAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := connect(t, RedisOptions{URL: server.URL()})
	server.Kill()
	waitUntil(t, r, false)
}

func TestRedisNeedNotBeUpAtStart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	r, _ := observe(t, RedisOptions{URL: server.URL()})
	if r.Status().Up {
		t.Fatal("it is up with no server")
	}
	server.Restart()
	waitUntil(t, r, true)
}

func TestPrefixesKeepProxiesApart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	set(t, connect(t, RedisOptions{URL: server.URL(), Prefix: "blue:"}), "key", "x", time.Hour)
	if get(t, connect(t, RedisOptions{URL: server.URL()}), "key") != nil {
		t.Error("one prefix sees another's key")
	}
	if keys := fmt.Sprint(server.Do("keys", "*").Val()); keys != "[blue:key]" {
		t.Errorf("the server holds %s", keys)
	}
}

func TestAClusterIsDownWhileAPrimaryIs(t *testing.T) {
	t.Parallel()
	nodes := redistest.StartCluster(t)
	r := connect(t, RedisOptions{URL: nodes[0].URL(), Cluster: true})
	for i := range 30 {
		set(t, r, strconv.Itoa(i), "x", time.Hour)
	}
	for _, node := range nodes {
		if held, _ := node.Do("dbsize").Int(); held == 0 {
			t.Errorf("%s holds no key", node.Addr)
		}
	}
	nodes[2].Freeze()
	for i := range 30 {
		r.Get(t.Context(), strconv.Itoa(i))
	}
	waitUntil(t, r, false)
	nodes[2].Thaw()
	waitUntil(t, r, true)
	for i := range 30 {
		if get(t, r, strconv.Itoa(i)) == nil {
			t.Errorf("key %d is gone", i)
		}
	}
}

func TestAClusterFailsOverWithoutTheNodeInTheURL(t *testing.T) {
	t.Parallel()
	nodes := redistest.StartCluster(t)
	heir := redistest.Join(t, nodes)
	id, _ := nodes[0].Do("cluster", "myid").Text()
	heir.WaitToSay("cluster_state:ok", "cluster", "info")
	heir.Do("cluster", "replicate", id)
	heir.WaitToSay("master_link_status:up", "info", "replication")
	for _, node := range nodes {
		node.WaitToSay("slave "+id, "cluster", "nodes")
	}
	r := connect(t, RedisOptions{URL: nodes[0].URL()})

	nodes[0].Kill()
	r.askForProbe()
	waitUntil(t, r, false)
	heir.Do("cluster", "failover", "takeover")
	redistest.WaitFor(t, "every key to be writable", func() bool {
		for i := range 30 {
			if r.Set(t.Context(), strconv.Itoa(i), []byte("x"), time.Hour) != nil {
				return false
			}
		}
		return true
	})
}

func TestFallback(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := connect(t, RedisOptions{URL: server.URL()})
	s := WithFallback(r, NewMemory(0, 0))
	hungUp, cancel := context.WithCancel(t.Context())
	cancel()
	s.Swap(hungUp, "count", nil, []byte("1"), time.Hour)
	if string(get(t, r, "count")) != "1" {
		t.Error("a hang-up kept a write from the shared store")
	}
	set(t, s, "cleared", "blocked", time.Hour)
	r.Set(t.Context(), "cleared", nil, 0) // by another replica
	get(t, s, "cleared")

	server.Freeze()
	if get(t, s, "cleared") != nil {
		t.Error("an outdated copy came back")
	}
	if swapped, _, err := s.Swap(t.Context(), "count", []byte("1"), []byte("2"), time.Hour); !swapped || err != nil {
		t.Errorf("the outage did not start from the last write: %v", err)
	}
	set(t, s, "new", "x", time.Hour)
	if string(get(t, s, "count")) != "2" || get(t, s, "new") == nil {
		t.Error("local writes were not read back")
	}

	server.Thaw()
	waitUntil(t, r, true)
	if got := string(get(t, s, "count")); got != "1" {
		t.Errorf("afterwards the count is %q, not the shared one", got)
	}
}

func TestSentinelIsFollowedToTheNewPrimary(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Addr)
	heir := redistest.Start(t, "--replicaof", host, port)
	heir.WaitToSay("master_link_status:up", "info", "replication")
	sentinel := redistest.StartSentinel(t, primary)
	sentinel.WaitToSay("slaves=1", "info", "sentinel")
	gone := redistest.Start(t)
	gone.Kill()
	r := connect(t, RedisOptions{URL: gone.URL() + "?master_name=" + redistest.SentinelName + "&addr=" + sentinel.Addr})
	set(t, r, "before", "x", time.Hour)
	heir.WaitToSay("db0:keys=1", "info", "keyspace")

	primary.Kill()
	redistest.WaitFor(t, "a write to work", func() bool { return r.Set(t.Context(), "after", []byte("y"), time.Hour) == nil })
	if held, _ := heir.Do("get", defaultPrefix+"after").Text(); held != "y" || get(t, r, "before") == nil {
		t.Errorf("the new primary holds %q", held)
	}
}

func TestSettingsThatLoseKeysAreWarnedOf(t *testing.T) {
	t.Parallel()
	for says, args := range map[string][]string{
		"":             {"--appendonly", "yes"},
		"appendonly":   nil,
		"volatile-lru": {"--appendonly", "yes", "--maxmemory-policy", "volatile-lru"},
		"ElastiCache":  nil,
		"+info":        {"--rename-command", "info", ""},
	} {
		r, logs := observe(t, RedisOptions{URL: redistest.Start(t, args...).URL()})
		waitUntil(t, r, true)
		warnings := r.Status().Warnings
		if want := min(len(says), 1); len(warnings) != want || want == 1 && (!strings.Contains(warnings[0], says) || logs.FilterMessage(warnings[0]).Len() != 1) {
			t.Errorf("with %v, the warnings are %q", args, warnings)
		}
	}
}

func TestAReplicaStandsInForAppendOnly(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Addr)
	redistest.Start(t, "--replicaof", host, port).WaitToSay("master_link_status:up", "info", "replication")
	if warnings := connect(t, RedisOptions{URL: primary.URL()}).Status().Warnings; len(warnings) > 0 {
		t.Errorf("the advice was followed, and still: %q", warnings)
	}
}
