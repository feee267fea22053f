package repair

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/store"
)

const fixture = "testdata/session-v1.bin"

// fixtureScript leaves every kind of block, a count, and a check with no report.
const fixtureScript = cycleA + "C@1-=1 C@2-=2 C@3-=abort! W@3?=verify D@3-=1 C@4-=ask_user E@4("

const afterFixture = "W@4-=refused,verify D@4-=2 B@4+ C@5-=stop A@5-=ask_user E@4)+ A@6-=1"

func storeWith(record []byte) store.Store {
	shared := store.NewMemory(0, 0)
	shared.Set(background, testSession.key(), record, time.Hour)
	return shared
}

func TestAVersion1RecordIsStillRead(t *testing.T) {
	record, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	if key := testSession.key(); key != "session:TaZhvE0JUhuKL4VqNv9rNC4M" {
		t.Errorf("the session's key has changed to %s", key)
	}
	synctest.Test(t, func(t *testing.T) {
		newAgent(storeWith(record), true).play(t, afterFixture)
		// Version 1 took any later step for the check on a write.
		newAgent(storeWith(record), true).play(t, "W@5+=recovered")
	})
}

func TestAVersion2RecordIsStillRead(t *testing.T) {
	record, err := os.ReadFile("testdata/session-v2.bin") // fixtureScript, then "write@4(" through the proxy
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		newAgent(storeWith(record), true).play(t, afterFixture)
		newAgent(storeWith(record), false).play(t, "write+=refused,verify")
	})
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
	for _, file := range []string{fixture, "testdata/session-v2.bin"} {
		record, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		state, written := decode(record)
		again, _ := decode(newRecord(appendSession(nil, &state), written))
		if !bytes.Equal(appendSession(nil, &state), appendSession(nil, &again)) {
			t.Fatalf("%+v came back as %+v", state, again)
		}
		a := newAgent(storeWith(record), true)
		a.run("A", "", failure)
		a.play(t, "never_failed+ clear A-=1")
	})
}
