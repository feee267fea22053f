package repair

import (
	"cmp"
	"context"
	"crypto/sha256"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// A script is a list of words. "A@s-=2" sends call A in step s, lets it fail,
// and expects "retry 2/3"; see answerOf for the other answers. A call ends in
// + (succeeds), - (fails), ? (may have run) or ~ (uncounted). "A(" only begins
// it, and "A)-" ends the oldest that has begun. "30s" waits, "clear" clears the
// session and "|" ends a step. A name that starts with "read" or "write" has that
// effect, and any other an unknown one.
var word = regexp.MustCompile(`^(\w+)(?:@(\w+))?([()]?)([-+?~]?)(?:=(\S+))?$`)

var success, failure, doubt = Result{Status: Succeeded, Digest: 1}, Result{Status: Failed}, Result{Status: MayHaveRun}

const (
	abortA = "A-=1 A-=2 A-=abort! "
	cycleA = "B+ A-=1 B+ A-=1 B+ A-=1 B+ A-=1 B+ A-=1 B+ A-=abort! "
)

var scripts = []struct {
	name, script string
	max          int  // 3 unless set
	localOnly    bool // the script ends steps, as only a local runtime does
}{
	{name: "two notes, an abort, then refusals", script: abortA + "A-=ask_user A-=stop A-=stop"},
	{name: "a limit of one", max: 1, script: "A-=abort! A-=ask_user"},
	{name: "a limit of five", max: 5, script: "A-=1 A-=2 A-=3 A-=4 A-=abort!"},
	{name: "a tool with no limit", script: strings.Repeat("off- off? ", 10)},

	{name: "success ends the count", script: "A-=1 A-=2 A+=recovered A+ A-=1"},
	{name: "another request ends the count", script: "A-=1 A-=2 B-=1 A-=1"},
	{name: "another request ends the block", script: abortA + "A-=ask_user B+ A-=1"},
	{name: "a refused request is a step", script: cycleA + "C-=1 C-=2 A-=ask_user C-=1"},
	{name: "a tool with no limit takes steps", script: abortA + "off- A-=1"},
	{name: "calls share a step", script: "A@1-=1 B@1+ B@2+ A@2-=2 C@3+ A@3-=abort! D@3+ A@4-=ask_user"},
	{name: "a named step passes", script: "A@1-=1 A@2-=2 B@3+ A@4-=1"},
	{name: "a named step passes though the next holds the call", script: "A@1-=1 B@2+ B@3+ A@3-=1"},
	{name: "a named step passes between lone requests", script: "A-=1 B@1+ A-=1"},
	{name: "a lone request passes between named steps", script: "A@1-=1 B+ A@2-=1"},
	{name: "a straggler does not pass", script: "A@1-=1 B@2+ C@1+ A@2-=2"},

	{name: "copies in a step count once", script: "A@1-=1 A@1-=1 A@1-=1 A@1-=1 A@2-=2 A@2-=2"},
	{name: "one step's refusals are one warning", script: abortA + "A@4-=ask_user A@4-=ask_user A@5-=stop A@5-=stop"},
	{name: "overlapping copies count once", script: "A( A( A( A)-=1 A)-=1 A)-=1 A( A( A)-=2 A)-=2 A( A( A)-=abort! A)-=abort"},
	{name: "overlapping copies in two steps count once", script: "A@1( A@2( A@1)-=1 A@2)-=1 A@3-=2"},
	{name: "parallel calls keep their counts", script: "A( B( A)-=1 B)-=1 B( A( A)-=2 B)-=2 A( B( B)-=abort! A)-=abort!"},
	{name: "a slow call outlasts progress", script: "A-=1 A( B+ C+ A)-=2"},
	{name: "a slow neighbour does not pass", script: "B( A-=1 A-=2 B)+ A-=abort!"},
	{name: "a late success ends its copies' block", script: "A+ A( " + abortA + "A)+=recovered A-=1"},
	{name: "hanging up never counts", script: "A~ A-=1 A~ A~ A~ A-=2"},
	{name: "a call that never ends delays nothing", script: "A( " + abortA + "A-=ask_user"},
	{name: "a call that never ends keeps no count", script: "A-=1 A-=2 A( B+ A-=1"},

	{name: "a cycle stays blocked", script: cycleA + "B+ A-=ask_user B+ C-=1 A-=stop"},
	{name: "a new success ends a cycle's block", script: cycleA + "A-=ask_user C+ A-=1"},
	{name: "a new success in the same step does too", script: cycleA + "C@9+ A@9+=recovered"},
	{name: "a tool with no limit makes progress", script: cycleA + "off+ A-=1"},
	{name: "two failing calls alternate", script: strings.Repeat("A-=1 B-=1 ", 5) + "A-=abort! B-=abort! A-=ask_user B-=ask_user A-=stop"},
	{name: "a dodged block comes back for good", script: "B+ " + abortA + "B+ " + abortA + "B+ A-=ask_user"},
	{name: "a flaky call is its own progress", script: strings.Repeat("A-=1 A-=2 A+=recovered ", 10)},

	{name: "a write that may have run", script: "W?=verify W-=refused,verify W-=refused,verify"},
	{name: "it may be repeated once verified", script: "V+ W?=verify V+ W+=recovered"},
	{name: "but not in the step that verifies", script: "W@1?=verify W@1-=refused,verify V@2+ W@2-=refused,verify"},
	{name: "an overlapping copy may have run", script: "W( W( W)-=1 W)?=verify W-=refused,verify"},
	{name: "it aborts like any failure", max: 1, script: "W?=verify! W-=refused,verify"},
	{name: "writing and verifying is a cycle", script: strings.Repeat("V+ W?=verify ", 5) + "V+ W?=verify! V+ W-=ask_user"},

	{name: "a failure is no check", script: "write?=verify read-=1 write-=refused,verify A-=1 write-=refused,verify read+=recovered write+=recovered"},
	{name: "nor is another write", script: "write?=verify write2+ write3+ write-=refused,verify"},
	{name: "nor a read that was asked for earlier", script: "read( write?=verify read)+ write-=refused,verify"},
	{name: "nor one in the write's own step", script: "write@1?=verify read@1+ A@2-=1 write@3-=refused,verify"},
	{name: "nor one in the step that repeats it", script: "write@1?=verify A@2-=1 read@3+ write@3-=refused,verify read2@4+ write@5+=recovered"},
	{name: "a check may come long after", script: "write?=verify 5s read+ write+=recovered"},
	{name: "a write that is never checked cools down", script: "write?=verify write2+ 60s write+=recovered"},

	{name: "a tool that is never held back", script: "unheld?=1 unheld?=2 unheld+=recovered"},
	{name: "another key is another write", script: "write@1key?=verify write@2key-=2 write@3-=refused,verify write@4key+=recovered"},
	{name: "a key does not tell a write from one that had none", script: "write?=verify write@1key+=refused,verify"},

	{name: "a failing call among siblings runs six times", script: "read+ " + strings.Repeat("A-=1 read+ ", 5) + "A-=abort! read+ A-=ask_user"},
	{name: "a reply without the call passes", script: "readA-=1 1s readA-=2 1s read+ 200ms readA-=1 50ms read2+ 50ms readA-=1"},
	{name: "an edit and its test in one reply", script: "write1+ A-=1 1s write2+ A-=1 1s write3+ A-=1 1s write4+ A-=1"},

	{name: "clearing ends every block", script: abortA + "clear " + cycleA + "clear A?=verify clear A-=1"},
	{name: "clearing under running copies", script: "A-=1 A( A( A( 1s clear A)-=1 A)-=1 A)-=1"},
	{name: "refusals do not extend the cooldown", script: abortA + "59s A-=ask_user 1s A+=recovered A-=1"},
	{name: "a failed try blocks again", script: abortA + "60s A-=abort! A-=ask_user 59s A-=stop 1s A-=abort!"},
	{name: "the try is alone", script: abortA + "60s A( A-=ask_user A-=stop A)+=recovered"},
	{name: "a try that never ends", script: abortA + "60s A( 59s A-=ask_user 1s A+=recovered"},
	{name: "a cancelled try is given back", script: abortA + "60s A~ A-=abort!"},
	{name: "a cycle cools down", script: cycleA + "60s B+ A-=abort! B+ A-=ask_user"},
	{name: "a write cools down", script: "W?=verify 60s W?=verify W-=refused,verify"},
	{name: "a write's try surely did not run", script: "W?=verify 60s W-=2"},

	{name: "an idle session ends", script: "A-=1 A-=2 62m A-=1"},
	{name: "a session lasts the whole idle time", script: "A-=1 60m A-=2"},
	{name: "repeats keep a session alive", script: cycleA + strings.Repeat("50m B+ ", 5) + "A-=abort!"},

	{name: "announced steps", localOnly: true, script: "| A-=1 B+ A-=1 | C+ A-=2 | A-=abort! D+ | A-=ask_user A-=ask_user | A-=stop"},
	{name: "an announced step passes", localOnly: true, script: "| A-=1 | A-=2 | B+ | A-=1 | | A-=1"},
	{name: "the first announcement keeps counts", localOnly: true, script: "A-=1 | A-=2"},
	{name: "announcing outlasts clearing", localOnly: true, script: "| A-=1 | clear A-=1 A-=1 | A-=2"},
	{name: "reports without checks", localOnly: true, script: "A)-=1 A)-=2 A)-=abort! A)-=blocked A-=stop A)+=recovered A-=1"},
}

func TestRules(t *testing.T) {
	for _, tc := range scripts {
		for mode, local := range map[string]bool{"proxied": false, "local": true} {
			if tc.localOnly && !local {
				continue
			}
			t.Run(tc.name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					a := newAgent(store.NewMemory(0, 0), local)
					if tc.max != 0 {
						a.policy.MaxRetries = tc.max
					}
					a.play(t, tc.script)
				})
			})
		}
	}
}

// agent makes calls in one session, through two replicas in turn.
type agent struct {
	replicas [2]*Sessions
	turn     int
	local    bool
	tool     string // of every call; if empty, each call has its own
	policy   Policy
	running  map[string][]Ticket
}

var (
	testSession = SessionID{"client", "session"}
	background  = context.Background()
)

func newAgent(shared store.Store, local bool) *agent {
	replicas := [2]*Sessions{NewSessions(shared, time.Hour), NewSessions(shared, time.Hour)}
	return &agent{replicas: replicas, local: local, policy: DefaultPolicy(), running: map[string][]Ticket{}}
}

func (a *agent) replica() *Sessions {
	a.turn++
	return a.replicas[a.turn%2]
}

func (a *agent) call(name, step string) Call {
	call := Call{Session: testSession, Step: step, Tool: cmp.Or(a.tool, name), Hash: sha256.Sum256([]byte(name)), Policy: &a.policy}
	if strings.HasSuffix(name, "off") {
		call.Policy = &Policy{}
	}
	for _, effect := range []tool.Effect{tool.Read, tool.Write} {
		if strings.HasPrefix(name, string(effect)) {
			call.Effect = effect
		}
	}
	call.NeverHeldBack, call.Keyed = strings.HasSuffix(name, "unheld"), strings.HasSuffix(step, "key")
	return call
}

func (a *agent) begin(name, step string) Decision {
	if a.local {
		return a.replica().CheckLocal(background, a.call(name, step))
	}
	ticket, v := a.replica().Check(background, a.call(name, step))
	if !v.Refused() {
		a.running[name] = append(a.running[name], ticket)
	}
	return v
}

// end ends the i-th of the running copies of a call.
func (a *agent) end(name, step string, i int, result Result) Decision {
	if a.local {
		return a.replica().ReportLocal(background, a.call(name, step), result)
	}
	tickets := a.running[name]
	ticket := tickets[i]
	if a.running[name] = append(tickets[:i], tickets[i+1:]...); len(tickets) == 1 {
		delete(a.running, name)
	}
	return a.replica().Finish(background, ticket, result)
}

func (a *agent) run(name, step string, result Result) Decision {
	if v := a.begin(name, step); v.Refused() {
		return v
	}
	return a.end(name, step, len(a.running[name])-1, result)
}

func (a *agent) play(t *testing.T, script string) {
	t.Helper()
	words := strings.Fields(script)
	for i, w := range words {
		if got, want := a.playWord(w); got != want {
			t.Fatalf("%s\nended in %q", strings.Join(words[:i+1], " "), got)
		}
	}
}

func (a *agent) playWord(w string) (got, want string) {
	wait, err := time.ParseDuration(w)
	switch {
	case err == nil:
		time.Sleep(wait)
	case w == "clear":
		a.replica().Clear(background, testSession)
	case w == "|":
		a.replica().EndStep(background, testSession)
	default:
		m := word.FindStringSubmatch(w)
		result := map[string]Result{"+": success, "-": failure, "?": doubt, "~": Uncounted}[m[4]]
		switch m[3] {
		case "(":
			return answerOf(a.begin(m[1], m[2])), m[5]
		case ")":
			return answerOf(a.end(m[1], m[2], 0, result)), m[5]
		}
		return answerOf(a.run(m[1], m[2], result)), m[5]
	}
	return "", ""
}

// answerOf sums up what a decision does to an outcome. "!" is a user message.
func answerOf(v Decision) (answer string) {
	o := tool.Outcome{Tool: "search"}
	v.Apply(&o)
	switch {
	case o.Recovered:
		answer = "recovered"
	case o.Repair == nil:
	case o.Type == tool.Blocked && o.Action == tool.Verify:
		answer = "refused,verify"
	case o.Type == tool.Blocked || o.Action == tool.Verify:
		answer = string(o.Action)
	case o.Repair.State == tool.RepairRetry:
		answer = strconv.Itoa(o.Repair.Attempt)
	case o.Repair.State == tool.RepairAborted && o.Action == tool.AskUser:
		answer = "abort"
	default:
		answer = string(o.Repair.State)
	}
	if o.UserMessage != "" {
		answer += "!"
	}
	return answer
}
