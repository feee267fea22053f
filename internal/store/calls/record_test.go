package calls

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// writeName pins the name: a release that changed it would run stored keys again.
const writeName = "key:ecabef5f08bf7c1a0e66a4295463d0b53592f38cc8cd56e62017057d455177ba"

func holding(t *testing.T, record []byte) (*Records, store.Store) {
	shared := store.NewMemory(0, 0)
	shared.Set(t.Context(), writeName, record, time.Hour)
	return New(shared, roomy), shared
}

func TestVersion1RecordsAreRead(t *testing.T) {
	fixture := func(name string) *Records {
		data, err := os.ReadFile("testdata/v1/" + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		k, _ := holding(t, data)
		return k
	}
	wantReplay(t, fixture("done"), write, success)
	claim(t, fixture("free"), write)
	for _, name := range []string{"running", "unknown"} {
		outcome, err := replay(t.Context(), fixture(name), write)
		wantUnknown(t, outcome, err)
		if want := map[string]string{"running": "outcome with it", "unknown": "timed out"}[name]; !strings.HasSuffix(outcome.Cause, want) {
			t.Errorf("%s: the cause is %q", name, outcome.Cause)
		}
	}
}

func TestVersion2RecordsAreRead(t *testing.T) {
	fixture := func(name string) (*Records, *Record) {
		data, err := os.ReadFile("testdata/v2/" + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		k, _ := holding(t, data)
		return k, k.decode(write.Client, data)
	}
	k, rec := fixture("in-doubt")
	if o := rec.Reply(); o.Cause != "timed out" || string(o.UpstreamBody) != `{"a":1}` || string(o.ErrorData) != `{"b":2}` || string(o.HTTP.Body) != "bytes" {
		t.Errorf("%+v", o)
	}
	repeat := claim(t, k, deduplicated)
	defer repeat.Close()
	if value := repeat.UpstreamKey(); value != "first" || !repeat.InDoubt() {
		t.Errorf("a repeat carries %q", value)
	}
	k, rec = fixture("listening")
	if !rec.Lost() || !rec.Left || !rec.Listening || rec.Wait != 50*time.Second || rec.Repeat != `session "s" 01` || rec.Repair.Record != "session:a" {
		t.Errorf("%+v", rec)
	}
	outcome, err := replay(t.Context(), k, write)
	wantUnknown(t, outcome, err)
}

// A field that an outcome's own JSON leaves out must be added to StoredOutcome, or be named here.
func TestEachFieldOfAnOutcomeIsStored(t *testing.T) {
	onlyForTheFirstCaller := []string{"Rescued", "Recovered", "KeyMismatch"}
	k, _ := holding(t, nil)
	for field := range reflect.TypeFor[tool.Outcome]().Fields() {
		var sent tool.Outcome
		switch value := reflect.ValueOf(&sent).Elem().FieldByIndex(field.Index); field.Type.Kind() {
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.String:
			value.SetString("text")
		default:
			sample := map[reflect.Kind]string{reflect.Bool: `true`, reflect.Int: `1`, reflect.Slice: `["a"]`, reflect.Map: `{"a":"b"}`}
			if err := json.Unmarshal([]byte(sample[field.Type.Kind()]), value.Addr().Interface()); err != nil {
				t.Fatal(field.Name, err)
			}
		}
		read := k.decode(write.Client, Record{State: done, StoredOutcome: storedOutcomeOf(sent)}.encode()).Reply()
		if lost := reflect.ValueOf(read).FieldByIndex(field.Index).IsZero(); lost != slices.Contains(onlyForTheFirstCaller, field.Name) {
			t.Errorf("%s is lost: %t", field.Name, lost)
		}
	}
}

func TestAnUnreadableRecordIsNeitherFreeNorOverwritten(t *testing.T) {
	for _, record := range []string{`{"v":3,"state":"free"}`, `{"v":2,"state":"done"}`, `{"v":1,"state":"paused"}`, `{"v":1,"state":"done"}`, `{"v":1,`, "null", ""} {
		k, shared := holding(t, []byte(record))
		outcome, err := replay(t.Context(), k, write)
		wantUnknown(t, outcome, err)
		_, outcome, err = tryClaim(t.Context(), k, write)
		wantUnknown(t, outcome, err)

		shared.Set(t.Context(), writeName, nil, 0)
		c := claim(t, k, write)
		shared.Set(t.Context(), writeName, []byte(record), time.Hour)
		c.Finish(success)
		if held, _ := shared.Get(t.Context(), writeName); string(held) != record {
			t.Errorf("%q became %q", record, held)
		}
	}
}

func TestAResultThatCannotBeStoredStillHoldsItsKey(t *testing.T) {
	k := New(nil, roomy)
	claim(t, k, write).Finish(tool.Outcome{Status: tool.OK, Result: jsontext.Value(`{"cut`)})
	if got, _ := replay(t.Context(), k, write); got == nil || got.Status != tool.OK || got.Notice == "" {
		t.Errorf("Replay = %+v", got)
	}
}

func FuzzRecord(f *testing.F) {
	for _, name := range []string{"done", "free", "running", "unknown"} {
		data, err := os.ReadFile("testdata/v1/" + name + ".json")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte(`{"version":1,"record":{"id":"c_1","tool":"t","effect":"read","wait":5,"ended":"ok"}}`))
	f.Add([]byte(`{"v":1,"state":"running","deadline":"0000-01-01T00:00:00Z"}`))
	f.Add([]byte("c_1"))
	f.Add(Record{State: running, Description: deduplicated.Description, Left: true}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		k, _ := holding(t, data)
		rec := k.decode(write.Client, data)
		if o := rec.Reply(); rec.Outcome == nil && o.Status == "" {
			t.Errorf("no reply: %+v", o)
		}
		if again := k.decode(write.Client, rec.encode()); again.State != rec.State {
			t.Errorf("the state %q became %q", rec.State, again.State)
		}
	})
}
