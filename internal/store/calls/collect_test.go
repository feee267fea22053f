package calls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

var ada, bob = &tool.Client{Name: "ada"}, &tool.Client{Name: "bob"}

func always(int64) bool { return true }

// inSession is a declared write that a repeat finds by its session.
func inSession(client *tool.Client, repeat string) Call {
	return Call{
		Client: client, DeclaredWrite: true, MayBeResend: true, KeepFor: MinLifetime, RepeatFor: time.Hour,
		WroteSince:  func(time.Time) bool { return false },
		Description: Description{Tool: "build", Effect: tool.Write, Repeat: repeat},
	}
}

// pend starts a pending write that succeeds after the given time, unless it is stopped.
func pend(t *testing.T, r *Records, client *tool.Client, id string, takes time.Duration) bool {
	call := inSession(client, id)
	call.ID = id
	c := claim(t, r, call)
	if !c.LeavePending() {
		c.Close()
		return false
	}
	go func() {
		defer c.Close()
		select {
		case <-time.After(takes):
			c.Finish(tool.Outcome{ID: id, Status: tool.OK, Result: []byte("{\n\"a\": 1}"), Content: []byte("[]"), Structured: true})
		case <-c.Context().Done():
			c.Finish(tool.Outcome{ID: id, Status: tool.Error, Message: context.Cause(c.Context()).Error()})
		}
	}()
	return true
}

// await returns one of ada's calls' outcome, or nil if it is still running after wait.
func await(t *testing.T, r *Records, id string, wait time.Duration) (*tool.Outcome, error) {
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	rec, err := r.Find(ada, id)
	if err == nil {
		rec, err = r.Await(ctx, ada, rec)
	}
	if err != nil || rec.Running() {
		return nil, err
	}
	return new(rec.Reply()), nil
}

func TestKeptResultsAreBoundedInTotalAndForEachClient(t *testing.T) {
	shared := store.NewMemory(0, 0)
	limits := limited(Limits{Bytes: 55_000, BytesPerClient: 45_000})
	r, other := New(shared, limits), New(shared, limits)
	keep := func(client string, n int) {
		r.Keep(&tool.Client{Name: client}, fmt.Sprint(n), Result{Bytes: make([]byte, 10_000), Write: true}, time.Hour)
	}
	keep("bob", 0)
	for n := range 10 {
		keep("ada", n)
	}
	keep("eve", 0)

	var left []string
	for _, client := range []string{"ada", "bob", "eve"} {
		for n := range 10 {
			switch _, err := other.Result(&tool.Client{Name: client}, fmt.Sprint(n), always); {
			case err == nil:
				left = append(left, fmt.Sprint(client, n))
			case client == "ada" && (!errors.Is(err, ErrExpired) || !strings.Contains(err.Error(), "do not repeat")):
				t.Errorf("ada %d: %v", n, err)
			}
		}
	}
	if got := strings.Join(left, " "); got != "ada7 ada8 ada9 bob0 eve0" || shared.Bytes() > 60_000 || r.Bytes() > 60_000 {
		t.Errorf("left: %s, in %d and %d bytes", got, shared.Bytes(), r.Bytes())
	}
	if r.Keep(ada, "huge", Result{Bytes: make([]byte, 46_000)}, time.Hour) {
		t.Error("a result over the whole share was kept")
	}
}

func TestVersion1CallsAndResultsOpen(t *testing.T) {
	shared := store.NewMemory(0, 0)
	for name, value := range map[string]string{
		resultMarkerName(ada, "c_1"):     `{"version":1,"record":{"bytes":3}}` + "\n",
		storeName("result", ada, "c_1"):  `{"version":1,"record":{"binary":true,"media_type":"a/b","tool":"t","page_size":9}}` + "\na\nb",
		idName(ada, "c_1"):               `{"version":1,"record":{"id":"c_1","tool":"t","effect":"write","wait":5,"repeat":"r","ended":"ok"}}` + "\n",
		outcomeName(ada, "c_1"):          `{"version":1,"record":{"outcome":{"id":"c_1","status":"ok","result":7,"attempts":1},"meta":{}}}` + "\n",
		repeatName(ada, "r"):             "c_1",
		idName(ada, "c_2"):               `{"version":1,"record":{"id":"c_2","tool":"t","effect":"write"}}` + "\n",
		idName(ada, "c_3"):               `{"version":1,"record":{"id":"c_3","tool":"t","effect":"write"}}` + "\n",
		storeName("running", ada, "c_3"): "alive",
	} {
		shared.Set(t.Context(), name, []byte(value), time.Hour)
	}
	r := New(shared, roomy)
	if kept, err := r.Result(ada, "c_1", always); err != nil || string(kept.Bytes) != "a\nb" || !kept.IsBinary || kept.PageSize != 9 {
		t.Errorf("%+v, %v", kept, err)
	}
	if o, err := await(t, r, "c_1", 0); err != nil || string(o.Result) != "7" || string(o.Meta) != "{}" {
		t.Errorf("%+v, %v", o, err)
	}
	if o, err := replay(t.Context(), r, inSession(ada, "r")); err != nil || o == nil || string(o.Result) != "7" {
		t.Errorf("a repeat of one that was not collected: %+v, %v", o, err)
	}
	claim(t, r, inSession(ada, "r")).Close()
	o, err := await(t, r, "c_2", 0)
	wantUnknown(t, o, err)
	if o, err := await(t, r, "c_3", 0); o != nil || err != nil {
		t.Errorf("one with a heartbeat: %+v, %v", o, err)
	}
}

func TestAnOutcomeLastsAndThenExpires(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		pend(t, owner, ada, "c_1", 10*time.Minute)
		if o, err := await(t, other, "c_1", 9*time.Minute); o != nil || err != nil {
			t.Fatalf("while it runs: %+v, %v", o, err)
		}
		if o, err := await(t, other, "c_1", time.Hour); err != nil || !strings.HasSuffix(string(o.Result), "1}") || !o.Structured {
			t.Fatalf("%+v, %v", o, err)
		}
		for _, stranger := range []*tool.Client{bob, {Name: "ada", User: "u"}} {
			if _, err := other.Find(stranger, "c_1"); !errors.Is(err, ErrUnknown) {
				t.Errorf("%+v: %v", stranger, err)
			}
		}
		time.Sleep(MinLifetime)
		if _, err := await(t, other, "c_1", 0); !errors.Is(err, ErrExpired) {
			t.Errorf("later: %v", err)
		}
	})
}

func TestACallIsCancelledFromAnyReplica(t *testing.T) {
	everywhere(t, func(t *testing.T, owner, other *Records) {
		pend(t, owner, ada, "c_1", time.Hour)
		rec, _ := other.Find(ada, "c_1")
		if err := other.Cancel(ada, rec); err != nil {
			t.Fatal(err)
		}
		if o, err := await(t, other, "c_1", 2*renewEvery); err != nil || o == nil || o.Message != tool.ErrCancelled.Error() {
			t.Errorf("%+v, %v", o, err)
		}
	})
}

func TestTheWriteOfALostReplicaIsUnknown(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		pend(t, owner, ada, "c_1", time.Minute)
		link.set(down)
		o, err := await(t, other, "c_1", 10*time.Second)
		wantUnknown(t, o, err)
		if o, err := await(t, owner, "c_1", time.Hour); err != nil || o.Status != tool.OK {
			t.Errorf("a replica that is only cut off knows its own: %+v, %v", o, err)
		}
	})
}

func TestALostWriteThatWasStillQueuedHasOneAnswer(t *testing.T) {
	withOutage(t, func(t *testing.T, link *faulty, owner, other *Records) {
		call := keyed("ada", "k", tool.Write)
		call.ID = "c_1"
		c := claim(t, owner, call)
		c.Waiting()
		c.LeavePending()
		time.Sleep(2 * renewEvery)
		link.set(down)
		if o, err := await(t, other, "c_1", 10*time.Second); err != nil || o.Executed != tool.NotExecuted {
			t.Errorf("%+v, %v", o, err)
		}
		claim(t, other, keyed("ada", "k", tool.Write))
	})
}

func TestPendingCallsAreBoundedAndAccountedForAtClose(t *testing.T) {
	withOutage(t, func(t *testing.T, _ *faulty, owner, other *Records) {
		pend(t, owner, ada, "c_1", stopGrace/2)
		pend(t, owner, ada, "c_2", time.Hour)
		if pend(t, owner, &tool.Client{Name: "ada", User: "u"}, "c_3", time.Hour) {
			t.Error("a user took its client past the bound")
		}
		if !pend(t, owner, bob, "c_4", time.Hour) {
			t.Error("another client was refused")
		}
		owner.Close()
		first, _ := await(t, other, "c_1", 0)
		second, _ := await(t, other, "c_2", 0)
		if first.Status != tool.OK || second.Message != ErrStopping.Error() || owner.Pending() != 0 {
			t.Errorf("%+v\n%+v", first, second)
		}
	})
}

// namesWritten records the names that a store is given.
type namesWritten struct {
	store.Store
	names []string
}

func (n *namesWritten) Set(_ context.Context, key string, _ []byte, _ time.Duration) error {
	n.names = append(n.names, key)
	return nil
}

func TestAllOfAKeptResultMayGiveWayToKeys(t *testing.T) {
	shared := &namesWritten{}
	New(shared, roomy).Keep(ada, "c_1", Result{Bytes: []byte("[1]")}, time.Minute)
	stays := func(name string) bool { return !strings.HasPrefix(name, store.ResultPrefix) }
	if len(shared.names) == 0 || slices.ContainsFunc(shared.names, stays) {
		t.Errorf("it wrote %q", shared.names)
	}
}
