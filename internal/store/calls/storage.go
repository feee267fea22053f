package calls

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"toolproxy/internal/store"
	"toolproxy/internal/tool"
)

// Every use of the shared store here goes on when its caller has left, so that
// an error is always the store's own. The store bounds its waits.

// putLarge reports whether the client's share could hold the value at all.
func (r *Records) putLarge(client *tool.Client, name string, value []byte, ttl time.Duration) bool {
	limits := r.limits()
	if value == nil || cost(value) > min(limits.Bytes, limits.BytesPerClient) {
		return false
	}
	r.delete(r.large.add(client.Name, name, cost(value), ttl, limits))
	r.set(name, value, ttl)
	return true
}

// roomForMarker counts a small record against its client, whose oldest may have to go.
func (r *Records) roomForMarker(client *tool.Client, name string, value []byte, ttl time.Duration) {
	r.delete(r.markers.add(client.Name, name, cost(value), ttl, Limits{Bytes: 8 * markerBytes, BytesPerClient: markerBytes}))
}

// cost includes what the stores and the ledger spend on an entry.
func cost(value []byte) int64 { return int64(len(value)) + 300 }

func (r *Records) set(name string, value []byte, ttl time.Duration) {
	for _, s := range r.stores() {
		_ = s.Set(context.Background(), name, value, ttl) // the shared one reports its own health, and this replica can still answer
	}
}

func (r *Records) delete(names []string) {
	for _, name := range names {
		r.set(name, nil, 0)
	}
}

// stores returns this replica's store, and then the shared one if there is one.
func (r *Records) stores() []store.Store {
	if r.shared == nil {
		return []store.Store{r.local}
	}
	return []store.Store{r.local, r.shared}
}

// get reads a value that only one replica writes, so its own copy is current.
func (r *Records) get(name string) ([]byte, error) {
	if value, _ := r.local.Get(context.Background(), name); value != nil || r.shared == nil {
		return value, nil
	}
	value, err := r.shared.Get(context.Background(), name)
	if err != nil {
		return nil, ErrUnavailable
	}
	return value, nil
}

// replace writes value over old, or over whatever else mayReplace accepts.
// Otherwise it returns the rival value that holds the name.
func replace(s store.Store, name string, old, value []byte, ttl time.Duration, mayReplace func(held []byte) bool) (rival []byte, err error) {
	for {
		swapped, current, err := s.Swap(context.Background(), name, old, value, ttl)
		// Finding value there means that an earlier try worked, but its reply was lost.
		if err != nil || swapped || bytes.Equal(current, value) {
			return nil, err
		}
		if current != nil && !mayReplace(current) {
			return current, nil
		}
		old = current
	}
}

// envelope is the first line of a stored result or outcome. Raw bytes may follow it.
type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// envelopeVersion is in every envelope. One of another version reads as missing.
const envelopeVersion = 1

// verbatim lets through whatever an upstream's JSON held.
var verbatim = json.JoinOptions(tool.ResultOptions, jsontext.PreserveRawStrings(true), jsonv1.FormatDurationAsNano(true))

// seal returns nil if the record holds something that is not JSON.
func seal[T any](record T, raw []byte) []byte {
	line, err := json.Marshal(envelope[T]{envelopeVersion, record}, verbatim)
	if err != nil {
		return nil
	}
	return bytes.Join([][]byte{line, raw}, []byte("\n"))
}

// load reads an envelope, and returns the error missing if there is none.
func load[T any](r *Records, name string, missing error) (record T, raw []byte, err error) {
	value, err := r.get(name)
	if err != nil {
		return record, nil, err
	}
	line, raw, _ := bytes.Cut(value, []byte("\n"))
	var e envelope[T]
	if json.Unmarshal(line, &e, verbatim) != nil || e.Version != envelopeVersion {
		return record, nil, missing
	}
	return e.Record, raw, nil
}
