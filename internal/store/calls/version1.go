package calls

import (
	"bytes"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/tool"
)

// decodeVersion1 reads what version 1 stored, which had a format for each of a call's names.
func (r *Records) decodeVersion1(client *tool.Client, data []byte) *Record {
	var key Record
	var pending envelope[Record]
	switch {
	case json.Unmarshal(data, &key, verbatim) == nil && key.Version == 1:
		// Only a call that was safe to send had a lease. A damaged deadline gives none, as that could not be encoded.
		if key.Lease.IsZero() && key.Deadline.After(time.Time{}) {
			key.Lease = key.Deadline.Add(time.Second - lostAfter)
		}
		return &key
	case json.Unmarshal(data, &pending, verbatim) == nil && pending.Version == 1:
		return r.pendingVersion1(client, &pending.Record)
	case bytes.HasPrefix(data, []byte("c_")): // under its session, a call had only its id
		if data, err := r.get(idName(client, string(data))); err == nil && !bytes.HasPrefix(data, []byte("c_")) {
			return r.decode(client, data)
		}
	}
	return &Record{State: unreadable}
}

func (r *Records) pendingVersion1(client *tool.Client, rec *Record) *Record {
	rec.State, rec.Runner, rec.Left, rec.Repeatable = done, rec.ID, true, rec.Effect != tool.Write
	if rec.Ended == "" {
		rec.State = running
		if heartbeat, err := r.get(storeName("running", client, rec.ID)); heartbeat != nil || err != nil {
			rec.Lease = time.Now().Add(leaseTime)
		}
	} else if r.loadOutcome(client, rec) == nil {
		rec.Executed = rec.Outcome.Executed
	}
	return rec
}
