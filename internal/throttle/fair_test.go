package throttle

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	_ "toolproxy/internal/testutil/seeded"
)

// flowOf reads "a1r" as client a, session 1, tool r. What follows is the user.
func flowOf(name string) Flow { return Flow{name[:1], name[3:], name[1:2], name[2:3]} }

func TestClientsThenUsersThenSessionsThenToolsTakeTurns(t *testing.T) {
	for joined, want := range map[string]string{
		"a1r a1r a1r b1r":         "a1r b1r a1r a1r",
		"a1r a2r a3r b1r b1r":     "a1r b1r a2r b1r a3r",
		"a1r a1r a1w a1x a2r a2r": "a1r a2r a1w a2r a1x a1r",
		"a1rU a2rU a3rU a4rV":     "a1rU a4rV a2rU a3rU",
		"a1rU a2rV a3rW b1r b1r":  "a1rU b1r a2rV b1r a3rW",
	} {
		var line branch
		for _, name := range strings.Fields(joined) {
			line.add(&waiter{Ticket: Ticket{Flow: flowOf(name)}})
		}
		var order []string
		for line.size > 0 {
			w := line.next()
			line.remove(w)
			order = append(order, w.Flow.Client+w.Flow.Session+w.Flow.Tool+w.Flow.User)
		}
		if got := strings.Join(order, " "); got != want {
			t.Errorf("%s went as %s, want %s", joined, got, want)
		}
	}
}

// A call is refused as too late on the strength of ahead, so it must never count too many.
func TestAheadNeverOverstatesAndNoCallIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var line branch
		var last *waiter
		var ahead int
		names := rapid.SliceOfN(rapid.StringMatching(`[ab][123][rw][UV]?`), 1, 30).Draw(t, "calls")
		for _, name := range names {
			last = &waiter{Ticket: Ticket{Flow: flowOf(name)}}
			path := last.Flow.path()
			ahead = line.ahead(path[:])
			line.add(last)
		}
		var order []*waiter
		for range names {
			order = append(order, line.next())
			line.remove(order[len(order)-1])
		}
		if at := slices.Index(order, last); at < ahead || line.size != 0 || len(line.children) != 0 {
			t.Fatalf("it went after %d, where %d were said to be ahead; %d are left", at, ahead, line.size)
		}
	})
}

func TestAFullQueueMakesRoomAtTheCostOfTheGreedy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(Limits{Concurrency: 1})
		l.TryEnter()
		refused := make(chan string, 9)
		for _, name := range []string{"a1r", "a1r", "a1r", "a1r", "a2r", "b1r"} {
			go func() {
				call := ticket(time.Hour)
				call.Flow, call.MaxQueue = flowOf(name), 3
				if _, r := l.Enter(t.Context(), call); r.Reason == QueueFull {
					refused <- name
				}
			}()
			synctest.Wait()
		}
		if got := []string{<-refused, <-refused, <-refused}; !slices.Equal(got, []string{"a1r", "a1r", "a1r"}) || l.Waiting() != 3 {
			t.Errorf("refused %v, and %d wait", got, l.Waiting())
		}
	})
}
