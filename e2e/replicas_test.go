package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

const replicaConfig = `
store: %s
clients:
  ada: {key: key-of-ada, admin: true}
  bob: {key: key-of-bob}
upstreams:
  shop:
    url: %s
    tools:
      order: {method: POST, path: /order, effect: write, deadline: 5s}
      stuck: {method: POST, path: /stuck, effect: write}
      stock: {path: /stock}
      price: {path: /price, cache: {ttl: 1h}}
      missing: {path: /missing}
`

// startReplicas runs proxies that share one Redis and one upstream.
func startReplicas(t *testing.T, count int) ([]*proxy, *redistest.Server, *mockAPI) {
	redis := redistest.Start(t)
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/stuck":
			<-r.Context().Done()
		case "/order":
			time.Sleep(50 * time.Millisecond) // so that faults find writes running
		}
		fmt.Fprintf(w, `{"request":%d}`, n)
	})
	var replicas []*proxy
	for range count {
		replicas = append(replicas, startProxy(t, fmt.Sprintf(replicaConfig, redis.URL(), api.URL)).as("key-of-ada"))
	}
	awaitStore(t, replicas, 1)
	return replicas, redis, api
}

func awaitStore(t *testing.T, replicas []*proxy, up float64) {
	t.Helper()
	for _, p := range replicas {
		eventually(t, fmt.Sprint("toolproxy_store_up is ", up), func() bool { return p.metric("toolproxy_store_up") == up })
	}
}

func keyedOrder(n int64) string {
	return fmt.Sprintf(`{"tool":"order","arguments":{"n":%d},"idempotency_key":"order-%d"}`, n, n)
}

// ordersRun counts how often the upstream got each order.
func ordersRun(api *mockAPI) map[int64]int {
	runs := map[int64]int{}
	for _, r := range api.Requests() {
		var order struct{ N int64 }
		if r.URI == "/order" && json.Unmarshal([]byte(r.Body), &order) == nil {
			runs[order.N]++
		}
	}
	return runs
}

func TestReplicasUnderLoadAndFaults(t *testing.T) {
	replicas, redis, api := startReplicas(t, 3)
	victim, survivors := replicas[0], replicas[1:]

	var sent, reads, refusals, replays atomic.Int64
	var stopping atomic.Bool
	var load sync.WaitGroup
	stop := func() { stopping.Store(true); load.Wait() }
	defer stop()
	// Each order is sent six times in a row, twice to each replica, by whichever writers are free.
	for range 24 {
		load.Go(func() {
			for !stopping.Load() {
				n := sent.Add(1)
				p := replicas[n%3]
				reply, err := p.try(t.Context(), "POST", "/v1/invoke", keyedOrder(n/6))
				var o tool.Outcome
				switch {
				case err != nil && p == victim:
				case err != nil || reply.StatusCode != http.StatusOK || json.Unmarshal([]byte(reply.Text), &o) != nil:
					t.Errorf("a write got %v: %s", err, reply.Text)
				case o.Replayed:
					replays.Add(1)
				case o.Type == tool.Transient && o.Executed == tool.NotExecuted:
					refusals.Add(1)
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	for reader := range 4 {
		load.Go(func() {
			for ; !stopping.Load(); time.Sleep(5 * time.Millisecond) {
				body := fmt.Sprintf(`{"tool":%q,"session":"reader-%d"}`, []string{"stock", "price"}[reader%2], reader)
				if o := survivors[reads.Add(1)%2].invoke(body); o.Status != tool.OK {
					t.Errorf("a read got %s", o)
				}
			}
		})
	}
	awaitMore := func(what string, counter *atomic.Int64) {
		goal := counter.Load() + 100
		eventually(t, "there are more "+what, func() bool { return counter.Load() >= goal })
	}
	for round := range 2 {
		awaitMore("replays", &replays)
		if round == 1 {
			victim.cmd.Process.Kill()
		}
		redis.Freeze()
		awaitStore(t, survivors, 0)
		awaitMore("reads", &reads)
		awaitMore("refused writes", &refusals)
		redis.Thaw()
		awaitStore(t, survivors, 1)
	}
	awaitMore("replays", &replays)
	stop()

	// A careful caller now repeats every order, with its key.
	var unknown atomic.Int64
	var answered sync.Map
	for worker := range int64(16) {
		load.Go(func() {
			for n := worker; n <= sent.Load()/6; n += 16 {
				var o outcome
				eventually(t, "an order is taken", func() bool {
					o = survivors[n%2].invoke(keyedOrder(n))
					return o.Executed != tool.NotExecuted
				})
				if o.Status == tool.OK {
					answered.Store(n, true)
				} else if unknown.Add(1); o.Executed != tool.MaybeExecuted {
					t.Errorf("order %d: %s", n, o)
				}
			}
		})
	}
	load.Wait()
	runs := ordersRun(api)
	for n := range sent.Load()/6 + 1 {
		if _, ok := answered.Load(n); runs[n] > 1 || ok && runs[n] == 0 {
			t.Errorf("order %d ran %d times", n, runs[n])
		}
	}
	// Only the keys that the killed replica was running, or had yet to deliver, may be in doubt.
	if unknown.Load() > 2*24 {
		t.Errorf("%d orders are unknown", unknown.Load())
	}
	t.Logf("%d orders ran, from %d keyed calls; %d are unknown; %d reads", len(runs), sent.Load(), unknown.Load(), reads.Load())
}

func TestReplicasShareASession(t *testing.T) {
	replicas, _, api := startReplicas(t, 2)
	var states []tool.RepairState
	var messages int
	for i := range 6 {
		o := replicas[i%2].invoke(`{"tool":"missing","session":"s"}`)
		if o.Repair == nil {
			t.Fatal(o)
		}
		states = append(states, o.Repair.State)
		if o.UserMessage != "" {
			messages++
		}
	}
	want := []tool.RepairState{"retry", "retry", "aborted", "blocked", "blocked", "blocked"}
	if !slices.Equal(states, want) || messages != 1 || len(api.Requests()) != 3 {
		t.Errorf("states %v, with %d messages and %d runs", states, messages, len(api.Requests()))
	}
	replicas[0].do("DELETE", "/v1/sessions/s", "")
	if o := replicas[1].invoke(`{"tool":"missing","session":"s"}`); o.Attempts != 1 {
		t.Errorf("after another replica cleared the session: %s", o)
	}
}

func TestReplicasShareResultsWithinAClient(t *testing.T) {
	replicas, redis, _ := startReplicas(t, 2)
	for _, body := range []string{
		`{"tool":"price","arguments":{"item":"private"},"session":"private"}`,
		`{"tool":"order","arguments":{"item":"private"},"idempotency_key":"private"}`,
	} {
		first, again, others := replicas[0].invoke(body), replicas[1].invoke(body), replicas[1].as("key-of-bob").invoke(body)
		if first.Status != tool.OK || string(again.Result) != string(first.Result) || !again.Replayed && again.Source != tool.FromCache {
			t.Errorf("first %s\nthen %s", first, again)
		}
		if others.Status != tool.OK || string(others.Result) == string(first.Result) {
			t.Errorf("another client got %s", others)
		}
	}
	changed := replicas[1].do("POST", "/v1/invoke", `{"tool":"order","idempotency_key":"private"}`)
	if changed.StatusCode != http.StatusUnprocessableEntity {
		t.Errorf("other arguments got HTTP %d: %s", changed.StatusCode, changed.Text)
	}

	names, _ := redis.Do("keys", "*").StringSlice()
	if len(names) != 6 {
		t.Errorf("want a session, a result and a key for each client; got %q", names)
	}
	for _, name := range names {
		value, _ := redis.Do("get", name).Text()
		if ttl, _ := redis.Do("ttl", name).Int(); ttl <= 0 || strings.Contains(name+value, "private") {
			t.Errorf("%s expires in %d and holds %q", name, ttl, value)
		}
	}
}

func TestRoundTripsToTheStore(t *testing.T) {
	replicas, redis, _ := startReplicas(t, 2)
	const calls = 20
	for body, most := range map[string]int{
		`{"tool":"stock","arguments":{"n":#}}`:               0,
		`{"tool":"stock","arguments":{"n":#},"session":"a"}`: 2,
		`{"tool":"stock","session":"b","step":"#"}`:          2,
		`{"tool":"price","arguments":{"n":#}}`:               2,
		`{"tool":"order","idempotency_key":"round-trip-#"}`:  2,
		`{"tool":"order","arguments":{"n":#},"session":"c"}`: 4,
	} {
		commands := redis.Commands(func() {
			for i := range calls {
				if o := replicas[i%2].invoke(strings.ReplaceAll(body, "#", fmt.Sprint(i))); o.Status != tool.OK {
					t.Error(o)
				}
			}
		})
		// Probes, new connections and the check of settings are not part of any call.
		commands = slices.DeleteFunc(commands, func(c string) bool {
			return strings.HasSuffix(c, `"xx"`) || strings.HasPrefix(c, `"hello"`) || c == `"info"`
		})
		if len(commands) > most*calls || most > 0 && len(commands) < calls {
			t.Errorf("%d calls of %s sent %d commands:\n%s", calls, body, len(commands), strings.Join(commands, "\n"))
		}
	}
}

func TestTheKeyOfADeadReplicaNeverRunsAgain(t *testing.T) {
	replicas, _, api := startReplicas(t, 2)
	go replicas[0].try(t.Context(), "POST", "/v1/invoke", `{"tool":"stuck","idempotency_key":"k","deadline":2}`)
	eventually(t, "the write is running", func() bool { return len(api.Requests()) == 1 })
	replicas[0].cmd.Process.Kill()
	for range 2 { // the first waits out the owner's deadline
		o := replicas[1].invoke(`{"tool":"stuck","idempotency_key":"k"}`)
		if o.Executed != tool.MaybeExecuted || o.Action != tool.Verify || o.Tool != "stuck" || !strings.Contains(o.Message, "may have run") {
			t.Error(o)
		}
	}
	if len(api.Requests()) != 1 {
		t.Errorf("it ran %d times", len(api.Requests()))
	}
}

func TestAReplicaGoesOnWithoutItsStore(t *testing.T) {
	replicas, redis, api := startReplicas(t, 1)
	p := replicas[0]
	p.invoke(`{"tool":"missing","session":"s"}`)
	p.invoke(keyedOrder(1))

	redis.Kill()
	if o := p.invoke(`{"tool":"missing","session":"s"}`); o.Repair == nil || o.Repair.Attempt != 2 {
		t.Errorf("the count did not go on: %s", o)
	}
	if o := p.invoke(keyedOrder(2)); o.Type != tool.Transient || o.Executed != tool.NotExecuted || o.Attempts != 0 {
		t.Errorf("a keyed write got %s", o)
	}
	for _, body := range []string{keyedOrder(1), `{"tool":"order"}`, `{"tool":"stock","idempotency_key":"read"}`} {
		if o := p.invoke(body); o.Status != tool.OK {
			t.Errorf("%s got %s", body, o)
		}
	}
	awaitStore(t, replicas, 0)

	redis.Restart()
	awaitStore(t, replicas, 1)
	p.invoke(keyedOrder(1))
	p.invoke(keyedOrder(2))
	if runs := ordersRun(api); runs[1] != 1 || runs[2] != 1 {
		t.Errorf("runs: %v", runs)
	}
	for line := range strings.Lines(p.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line went around the logger: %s", line)
		}
	}
}
