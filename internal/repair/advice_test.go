package repair

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

var adviceCount = regexp.MustCompile(`(\d+) times`)

func (a *agent) callIn(in scope, name string) Call {
	call := a.call(name, "")
	call.SessionIsConnection = in == connection
	if in == noSession {
		call.Session.Session, call.GuardWithoutSession = "", true
	}
	return call
}

// playAdvice runs words such as "read+x=4": the call read succeeds with the
// result x, and its advice speaks of 4 times. "/t" after the name is a trace.
func playAdvice(t *testing.T, in scope, script string) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(store.NewMemory(0, 0), false)
		words := strings.Fields(script)
		for i, w := range words {
			if wait, err := time.ParseDuration(w); err == nil {
				time.Sleep(wait)
				continue
			}
			m := regexp.MustCompile(`^(\w+)(?:/(\w))?([-+?])(\w*)(?:=(\S+))?$`).FindStringSubmatch(w)
			call := a.callIn(in, m[1])
			call.Tool, call.TraceID = "search", m[2]
			ticket, d := a.replica().Check(background, call)
			got := "refused"
			if !d.Refused() {
				status := map[string]Status{"+": Succeeded, "-": Failed, "?": MayHaveRun}[m[3]]
				got, d = "", a.replica().Finish(background, ticket, Result{Status: status, Digest: shortHash(m[4])})
			}
			if count := adviceCount.FindStringSubmatch(d.advice); count != nil {
				got += count[1]
			}
			if got != m[5] {
				t.Fatalf("%s\nended in %q", strings.Join(words[:i+1], " "), got)
			}
		}
	})
}

func TestAdvice(t *testing.T) {
	for name, script := range map[string]string{
		"the same result":              "read+x read+x read+x read+x=4 read+x=5 read+y read+y",
		"two calls in turn":            "read1+x read2+y read1+x read2+y read1+x read2+y read1+x read2+y=4 read1+x=4",
		"a new call between":           "read+x read+x read+x read2+x read+x read+x read+x A-e read+x",
		"polling that moves":           "read+a read+b read+c read+d read+e",
		"no result to compare":         "A+ A+ A+ A+ A+",
		"the same write":               "write+a write+b write+c=3 write+d=4 read+x write+e",
		"a tool with no limit":         "off+x off+x off+x off+x off+x off-e off-e off-e off-e",
		"reworded":                     "A-e B-e C-e D-e=4 E-e=5 F-other G-e",
		"the tool works between":       "A-e B-e C-e read+x D-e",
		"only reads between":           "A-e read1+x A-e read2+x A-e read3+x A-e=4 read4+x A-e=5",
		"edit and test":                "A-e write1+x A-e write2+x A-e edit+x A-e write3+x A-e",
		"the abort speaks for its own": "B-e C-e D-e A-e=4 A-e A-e A-e=refused",
	} {
		t.Run(name, func(t *testing.T) { playAdvice(t, namedSession, script) })
	}
}

func TestWithoutASession(t *testing.T) {
	for name, script := range map[string]string{
		"advice, and no refusal":      "A- A- A-=3 A-=4 A-=5 A-=6 A-=7",
		"whatever comes between":      "A- read+ B- A- write+ A-=3",
		"a success ends it":           "A- A- A+ A- A-",
		"and so does time":            "A- A- 2m A- 119s A- 119s A-=3",
		"a trace keeps its own count": "A/a- A/a- A/a-=3 A/b- A/b- A/c- A/b-=3",
		"a trace for each call":       "A/a- A/b- A/c-=3 A/d-=4",
		"a write that may have run":   "write? write+=refused write/a+=refused read- write2+ write+=refused3 read+ write+",
		"it cools down":               "write? 59s write+=refused 1s write+",
		"one that did not run":        "write- write- write-=3 write+ write+ write+",
		"a tool with no limit":        "writeoff? writeoff? writeoff? writeoff?",
	} {
		t.Run(name, func(t *testing.T) { playAdvice(t, noSession, script) })
	}
}

func TestFailuresOfOneKind(t *testing.T) {
	digest := func(status int, text, arguments string) uint32 {
		return FailureDigest(&tool.Outcome{UpstreamStatus: status}, text, []byte(arguments))
	}
	first := digest(400, "the file is not there: Try once (request 7f3a, 12 ms)", `{"why": "Try once", "n": 1}`)
	if first != digest(400, "the file is not there: the file, again (request 99b, 3 ms)", `{"file": {"why": ["the file, again"]}}`) {
		t.Error("a quoted argument or a request id makes another kind")
	}
	if first == digest(404, "the file is not there: (request 1, 1 ms)", `{}`) || first == digest(400, "the disk is not there: (request 1, 1 ms)", `not JSON`) {
		t.Error("another status or text makes the same kind")
	}
}

func TestAConnectionGetsAdviceAndNoRefusal(t *testing.T) {
	for name, script := range map[string]string{
		"the third like failure":     "A-e A-e A-e=3 A-e=4 A-e=5 A-e=6 A-e=7 A-e=8 A+x A-e",
		"whatever comes between":     "A-e write+x A-e B+x A-e=3",
		"failures that differ":       "A-a A-b A-c A-d A-e A-f A-g",
		"two failures in turn":       "A-a A-b A-a A-b A-a=3",
		"a slow call":                "A-e 10m A-e 10m A-e=3 15m A-e",
		"a first failure, always":    "A-e B-e C-e D-e E-e F-e",
		"a tool with no hints":       "unheld? unheld? unheld+x unheld+x unheld+x unheld+x unheld+x",
		"a write that may have run":  "write? write+=refused unheld+x write+",
		"a write, again and again":   "write+a write+b write+c=3",
		"a read with the one result": "read+x read+x read+x read+x=4 read+y",
	} {
		t.Run(name, func(t *testing.T) { playAdvice(t, connection, script) })
	}
}

func TestModes(t *testing.T) {
	const note, ask = "[retry ", "sk the user how"
	for _, tc := range []struct {
		mode  Mode
		scope scope
		want  string
	}{
		{"", namedSession, "note note ask refused"},
		{"", connection, "- - ask ask"},
		{"", noSession, "- - ask ask"},
		{Advise, namedSession, "note note ask ask"},
		{Refuse, connection, "- note ask refused"},
		{Refuse, noSession, "- note ask refused"},
	} {
		a := newAgent(store.NewMemory(0, 0), false)
		a.policy.Mode = tc.mode
		var got []string
		for range 4 {
			d := failOnce(a.replica(), a.callIn(tc.scope, "A"), false)
			o := tool.Outcome{Status: tool.Error, Action: tool.Retry}
			d.Apply(&o)
			switch added := o.Addition(); {
			case d.Refused():
				got = append(got, "refused")
			case strings.HasPrefix(added, note):
				got = append(got, "note")
			case strings.Contains(added, ask):
				got = append(got, "ask")
			default:
				got = append(got, "-"+added)
			}
			if tc.want[len(tc.want)-3:] == "ask" && (o.Action != tool.Retry || o.UserMessage != "") {
				t.Errorf("%+v: advice would end the turn: %+v", tc, o)
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestCorrectedArgumentsAreARecovery(t *testing.T) {
	a := newAgent(store.NewMemory(0, 0), false)
	a.tool = "search"
	a.play(t, "A+ B-=1 C+=recovered D+")
}

func TestSettle(t *testing.T) {
	for name, tc := range map[string]struct {
		before string
		status Status
		after  string
	}{
		"a late success":          {"write?=verify", Succeeded, "write+"},
		"a late refusal":          {"write?=verify", Failed, "write-=2"},
		"a late doubt":            {"write?=verify read+", MayHaveRun, "write+=refused,verify read+ write+=recovered"},
		"a lost write":            {"", MayHaveRun, "write+=refused,verify 59s write+=refused,verify 1s write+"},
		"another call is left be": {"write2?=verify", Succeeded, "write2+=refused,verify"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newAgent(store.NewMemory(0, 0), false)
				a.play(t, tc.before)
				call := a.call("write", "")
				a.replica().Settle(background, call.Ref(), tc.status)
				a.play(t, tc.after)
			})
		})
	}
}

func TestALateSuccessThatNobodyCanCollectStaysHeld(t *testing.T) {
	a := newAgent(store.NewMemory(0, 0), false)
	call := a.callIn(noSession, "write")
	ticket, _ := a.replica().Check(background, call)
	a.replica().Finish(background, ticket, doubt)
	a.replica().Settle(background, call.Ref(), Succeeded)
	if _, d := a.replica().Check(background, call); !d.Refused() {
		t.Error("it would run twice")
	}
}

func TestWroteSince(t *testing.T) {
	for script, want := range map[string]bool{
		"read+ tests-=1 tests+=recovered": false,
		"write+":                          true,
		"edit-=1":                         true,
		"write+ tests+ tests+ read+":      true,
	} {
		synctest.Test(t, func(t *testing.T) {
			a := newAgent(store.NewMemory(0, 0), false)
			a.play(t, "write+ write2+")
			call, since := a.call("tests", ""), time.Now()
			a.play(t, "1s "+script)
			if got := a.replica().WroteSince(background, call.Ref(), since); got != want {
				t.Errorf("%s: got %v", script, got)
			}
		})
	}
}
