package repair

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/arguments"
	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// fixtureScript leaves every kind of block, a count, and a check with no report.
const fixtureScript = cycleA + "C@1-=1 C@2-=2 C@3-=abort! W@3?=verify D@3-=1 C@4-=ask_user E@4("

const afterFixture = "W@4-=refused,verify D@4-=2 B@4+ C@5-=stop A@5-=ask_user E@4)+ A@6-=1"

func storeWith(record []byte) store.Store {
	shared := store.NewMemory(0, 0)
	shared.Set(background, testSession.key(), record, time.Hour)
	return shared
}

func fixture(t testing.TB, name string) []byte {
	record, err := os.ReadFile("testdata/" + name + ".bin")
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// Both records hold fixtureScript. The second has "write@4(" after it.
func TestEarlierReleasesRecordsOpenWhole(t *testing.T) {
	if key := testSession.key(); key != "session:TaZhvE0JUhuKL4VqNv9rNC4M" {
		t.Errorf("the session's key has changed to %s", key)
	}
	first, second := fixture(t, "first-release"), fixture(t, "second-release")
	synctest.Test(t, func(t *testing.T) {
		newAgent(storeWith(first), true).play(t, afterFixture)
		newAgent(storeWith(first), true).play(t, "W@5+=recovered") // it took any later step for a check
		newAgent(storeWith(second), true).play(t, afterFixture)
		newAgent(storeWith(second), false).play(t, "write+=refused,verify 11s write+")
	})
}

// The record holds fixtureScript.
func TestVersion2KeepsItsLayout(t *testing.T) {
	record := fixture(t, "version-2")
	if state, written := decode(record); !bytes.Equal(appendRecord(nil, &state, written), record) {
		t.Errorf("it was read as %+v", state)
	}
	synctest.Test(t, func(t *testing.T) { newAgent(storeWith(record), true).play(t, afterFixture) })
}

// The second release's binary stored these in Redis. In the session, "fails" had
// failed in steps 1 to 3, "counted" in 2 and 3, and "works" had worked in all. In
// step 3, "send" got a 500 and "hangs" was running. With no session, "fails" had
// failed twice and "send" got a 500.
func TestRecordsOfTheReleasedBinaryOpenWhole(t *testing.T) {
	for _, tc := range []struct {
		scope  scope
		tool   string
		result Result
		want   string
	}{
		{namedSession, "fails", failure, "already failed 3 times"},
		{namedSession, "counted", failure, "Ask the user"},
		{namedSession, "send", success, "It may have run"},
		{namedSession, "hangs", success, "It may have run"},
		{noSession, "fails", Result{Status: Failed, Digest: 7}, "now failed 3 times"},
		{noSession, "send", success, "It may have run"},
	} {
		record := fixture(t, map[scope]string{namedSession: "second-release-proxied", noSession: "second-release-no-session"}[tc.scope])
		synctest.Test(t, func(t *testing.T) {
			state, written := decode(record)
			if streaks := len(state.repeats.toolFailures); tc.scope == namedSession && streaks != 3 {
				t.Errorf("%d tools have a streak of failures", streaks)
			}
			time.Sleep(time.Until(time.UnixMilli(int64(written))))
			for _, record := range [][]byte{record, appendRecord(nil, &state, written)} {
				a := newAgent(store.NewMemory(0, 0), false)
				call := a.callIn(tc.scope, tc.tool)
				call.Hash, call.Step = arguments.Arguments{}.Hash(tc.tool, nil), "4"
				a.replica().store.Set(background, call.Session.key(), record, time.Hour)
				ticket, d := a.replica().Check(background, call)
				if !d.Refused() {
					d = a.replica().Finish(background, ticket, tc.result)
				}
				o := tool.Outcome{Status: tool.Error}
				if d.Apply(&o); !strings.Contains(o.Message, tc.want) {
					t.Errorf("%s in a record of version %d: got %q", tc.tool, record[0], o.Message)
				}
			}
		})
	}
}

func TestARecordHoldsNoSessionOrStepName(t *testing.T) {
	a := newAgent(store.NewMemory(0, 0), true)
	a.play(t, "A@secret-=1")
	record := a.replica().load(background, testSession.key()).record
	if record == nil || bytes.Contains(record, []byte("secret")) || bytes.Contains(record, []byte(testSession.Session)) {
		t.Fatalf("got %q", record)
	}
}

func TestAnUnreadableRecordIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(store.NewMemory(0, 0), true)
		a.play(t, fixtureScript)
		record := a.replica().load(background, testSession.key()).record
		for cut := 1; cut < len(record); cut++ {
			newAgent(storeWith(record[:cut]), false).play(t, abortA)
		}
		newAgent(storeWith(append([]byte{recordVersion + 1}, record[1:]...)), false).play(t, abortA)
	})
}

func FuzzRecord(f *testing.F) {
	for _, name := range []string{"first-release", "second-release", "second-release-proxied", "second-release-no-session"} {
		state, written := decode(fixture(f, name))
		f.Add(fixture(f, name))
		f.Add(appendRecord(nil, &state, written))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		state, written := decode(record)
		again, _ := decode(appendRecord(nil, &state, written))
		if !bytes.Equal(appendRecord(nil, &state, 0), appendRecord(nil, &again, 0)) {
			t.Fatalf("%+v came back as %+v", state, again)
		}
		a := newAgent(storeWith(record), true)
		a.run("A", "", failure)
		a.play(t, "never_failed+ clear A-=1")
	})
}
