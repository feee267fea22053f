package calls

import (
	"context"
	"fmt"

	"toolproxy/internal/tool"
)

// Find returns the record of the call with this id, if its caller left before it ended.
func (r *Records) Find(client *tool.Client, id string) (*Record, error) {
	name := idName(client, id)
	if holder, ok := r.running.Load(name); ok {
		return holder.(*Running).snapshot(), nil
	}
	data, err := r.get(name)
	if err != nil {
		return nil, err
	}
	if rec := r.decode(client, data); rec.State == running || rec.State == done {
		return rec, nil
	}
	return nil, ErrUnknown
}

// Await returns the record of a call from Find once it has ended, or as it stands when ctx ends.
func (r *Records) Await(ctx context.Context, client *tool.Client, rec *Record) (*Record, error) {
	rec = r.follow(ctx, client, idName(client, rec.ID), rec, func(*Record) bool { return false })
	return rec, r.loadOutcome(client, rec)
}

// loadOutcome completes the record of a call whose outcome is stored apart.
func (r *Records) loadOutcome(client *tool.Client, rec *Record) (err error) {
	if rec.State == done && rec.Outcome == nil {
		rec.StoredOutcome, _, err = load[StoredOutcome](r, outcomeName(client, rec.ID), expired(rec.Effect != tool.Read && rec.Ended == tool.OK))
	}
	return err
}

// expired tells a model that a write has run, or it might send it again.
func expired(didWrite bool) error {
	if didWrite {
		return fmt.Errorf("%w; the call did run, so do not repeat it", ErrExpired)
	}
	return ErrExpired
}

// HandOut says that a caller has been given the outcome of a call that is not Running.
// From then on, an identical call in its session is a new one. It reports whether that is news.
func (r *Records) HandOut(client *tool.Client, rec *Record) (first bool) {
	if rec.Repeat == "" || !rec.Left && !rec.lost || rec.Repeatable && rec.inDoubt() {
		return false
	}
	name := repeatName(client, rec.Repeat)
	if holder, ok := r.running.Load(name); ok { // the store may have yet to hear of its end
		holder.(*Running).handOut(rec.Runner)
	}
	isOwn := func(data []byte) bool { return r.decode(client, data).Runner == rec.Runner }
	for _, s := range r.stores() {
		if data, _ := s.Get(context.Background(), name); data != nil && isOwn(data) {
			deleted, _, _ := s.Swap(context.Background(), name, data, nil, 0) // at worst, one more call is given this outcome
			first = first || deleted
		}
	}
	return first
}

func (c *Running) handOut(runner string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.record.Runner == runner && c.record.State != running && c.byRepeat.isHeld() {
		c.record.Left = false
		c.endName(c.byRepeat)
	}
}

// Cancel asks a call from Find to stop. On another replica, that takes until its
// lease is next renewed. One that has ended is left alone.
func (r *Records) Cancel(client *tool.Client, rec *Record) error {
	if rec.here != nil {
		rec.here.Stop(tool.ErrCancelled)
		return nil
	}
	name := idName(client, rec.ID)
	for data, swapped := []byte(nil), false; rec.Running() && rec.Version == recordVersion && !swapped; {
		var err error
		if data == nil {
			data, err = r.shared.Get(context.Background(), name)
		} else {
			rec.Cancel = true
			swapped, data, err = r.shared.Swap(context.Background(), name, data, rec.encode(), KeyLifetime)
		}
		if err != nil {
			return ErrUnavailable
		}
		rec = r.decode(client, data)
	}
	return nil
}
