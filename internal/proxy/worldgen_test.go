package proxy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
)

// A scene is one generated world: an upstream with its limits and faults, and the
// calls that are made to it. Calls come at set times, whatever became of earlier
// ones, so each can be compared with itself under another client.
type scene struct {
	seed    uint64
	workers int // 0 is as many as it takes
	limit   *sceneLimit
	faults  []sceneFault
	calls   []*sceneCall
}

const sceneLength = 40 * time.Second

type sceneLimit struct {
	by, kind   string
	perSecond  int
	retryAfter time.Duration
}

type sceneFault struct {
	by, kind    string
	from, until time.Duration
	tool        string
	tenant      int
	percent     int
}

type sceneCall struct {
	number, tenant, record, cost int
	client, session, tool        string
	at, takes                    time.Duration
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

var sceneTools = []string{"read", "other", "write"}

func generateScene(seed uint64) *scene {
	r := rand.New(rand.NewPCG(seed, 24))
	s := &scene{seed: seed, workers: pick(r, 0, 0, 64, 8)}
	if r.IntN(2) == 0 {
		s.limit = &sceneLimit{by: pick(r, "upstream", "endpoint", "record", "user", "cost"), kind: pick(r, "bucket", "window")}
		s.limit.perSecond = map[string]int{"record": 1, "user": pick(r, 2, 5, 10), "cost": pick(r, 30, 100)}[s.limit.by]
		if s.limit.perSecond == 0 {
			s.limit.perSecond = pick(r, 10, 20, 40)
		}
		s.limit.retryAfter = pick(r, 0, 0, time.Second, time.Second, time.Second, 2*time.Second, 15*time.Second, time.Hour)
	}
	tenants := 2 + r.IntN(4)
	for range r.IntN(3) {
		f := sceneFault{
			by: pick(r, "time", "tool", "tenant", "argument", "chance"), kind: pick(r, "503", "503", "500", "hang"),
			tool: pick(r, sceneTools...), tenant: r.IntN(tenants), percent: pick(r, 2, 10, 30), until: never,
		}
		if f.by == "time" || r.IntN(2) == 0 {
			f.from = between(r, 0, sceneLength/2)
			f.until = f.from + pick(r, 200*ms, time.Second, 4*time.Second, 10*time.Second, 24*time.Second)
		}
		if f.by == "time" && r.IntN(3) == 0 {
			f.kind = "closed"
		}
		s.faults = append(s.faults, f)
	}
	usual := pick(r, 10*ms, 50*ms, 50*ms, 300*ms, 2*time.Second)
	for tenant := range tenants {
		s.addCalls(r, tenant, usual)
	}
	return s
}

// addCalls adds those of one tenant: a lone agent, an agent that sends batches, or a crowd.
func (s *scene) addCalls(r *rand.Rand, tenant int, usual time.Duration) {
	client, tools, records := pick(r, "a", "b"), pick(r, sceneTools, sceneTools[:1], sceneTools[1:2], sceneTools[2:]), pick(r, 3, 1000, 1000)
	slowPercent := pick(r, 0, 0, 0, 5)
	together, sessions, gap := 1, pick(r, 0, 1, 1), pick(r, time.Second, 4*time.Second)
	switch pick(r, "lone", "lone", "batches", "crowd") {
	case "batches":
		together, gap = pick(r, 4, 12, 40), 12*time.Second
	case "crowd":
		sessions, gap = pick(r, 0, 30, 1000), pick(r, 300*ms, 100*ms, 50*ms)
	}
	for at := between(r, 0, gap); at < sceneLength; at += between(r, gap/2, gap*3/2) {
		for range together {
			c := &sceneCall{
				number: len(s.calls), tenant: tenant, record: tenant*1000 + r.IntN(records), cost: pick(r, 1, 1, 1, 10),
				client: client, tool: pick(r, tools...), at: at + between(r, 0, ms), takes: between(r, usual/2, usual*3/2),
			}
			if sessions > 0 {
				c.session = fmt.Sprint(tenant, "-", r.IntN(sessions))
			}
			if r.IntN(100) < slowPercent {
				c.takes = between(r, 8*time.Second, 20*time.Second)
			}
			s.calls = append(s.calls, c)
		}
	}
}

func (s *scene) String() string {
	return fmt.Sprintf("seed %d: %d calls, %d workers, limit %+v, faults %+v", s.seed, len(s.calls), s.workers, s.limit, s.faults)
}

// sceneUpstream plays a scene's upstream once, and knows what really happened.
type sceneUpstream struct {
	*scene
	began time.Time

	mu       sync.Mutex
	limits   map[string]func(time.Duration) bool
	freeAt   []time.Duration   // of each worker
	requests [][]*sceneRequest // by the call's number
}

type sceneRequest struct {
	start, end time.Duration
	ran        bool
	failure    *tool.Failure
	timedOut   bool
}

func (s *scene) start() *sceneUpstream {
	return &sceneUpstream{
		scene: s, began: time.Now(), limits: map[string]func(time.Duration) bool{},
		freeAt: make([]time.Duration, s.workers), requests: make([][]*sceneRequest, len(s.calls)),
	}
}

// serve answers one request, unless ctx ends first.
func (u *sceneUpstream) serve(ctx context.Context, c *sceneCall) *tool.Failure {
	u.mu.Lock()
	r := &sceneRequest{start: time.Since(u.began)}
	took, failure := u.decide(c, r.start, len(u.requests[c.number]))
	r.ran = failure == nil || failure.Status == 500
	u.requests[c.number] = append(u.requests[c.number], r)
	u.mu.Unlock()

	finished := clock.Sleep(ctx, took)
	if !finished {
		failure = &tool.Failure{Type: tool.Transient}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	r.end, r.failure, r.timedOut = time.Since(u.began), failure, !finished
	return failure
}

func (u *sceneUpstream) decide(c *sceneCall, now time.Duration, attempt int) (took time.Duration, failure *tool.Failure) {
	for i, f := range u.faults {
		luck := rand.New(rand.NewPCG(u.seed, uint64(c.number<<8|attempt<<2|i))).IntN(100)
		hits := map[string]bool{
			"time": true, "tool": c.tool == f.tool, "tenant": c.tenant == f.tenant, "argument": c.record*37%100 < f.percent, "chance": luck < f.percent,
		}
		if !hits[f.by] || now < f.from || now >= f.until {
			continue
		}
		if f.kind == "hang" {
			return never, crashed()
		}
		return 5 * ms, map[string]func() *tool.Failure{"503": unavailable, "500": crashed, "closed": closedPort}[f.kind]()
	}
	if !u.withinLimit(c, now) {
		return 5 * ms, &tool.Failure{Type: tool.RateLimit, Status: 429, Delivery: tool.Refused, Wait: u.limit.retryAfter, HasWait: u.limit.retryAfter > 0}
	}
	if u.workers == 0 {
		return c.takes, nil
	}
	// A worker finishes a request even if its client has gone.
	first := slices.Index(u.freeAt, slices.Min(u.freeAt))
	u.freeAt[first] = max(u.freeAt[first], now) + c.takes
	return u.freeAt[first] - now, nil
}

func (u *sceneUpstream) withinLimit(c *sceneCall, now time.Duration) bool {
	if u.limit == nil {
		return true
	}
	key := map[string]string{"endpoint": c.tool, "record": fmt.Sprint(c.record), "user": fmt.Sprint(c.tenant)}[u.limit.by]
	if u.limits[key] == nil {
		u.limits[key] = limitOf(u.limit.kind, u.limit.perSecond)
	}
	for spent := 1; u.limits[key](now); spent++ {
		if u.limit.by != "cost" || spent == c.cost {
			return true
		}
	}
	return false
}

func (u *sceneUpstream) load() (requests int) {
	for _, made := range u.requests {
		requests += len(made)
	}
	return requests
}
