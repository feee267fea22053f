// Package buffer reads bodies into memory, each within its own limit and all
// together within an allowance.
package buffer

import (
	"bytes"
	"context"
	"errors"
	"io"
)

const (
	// small is the size up to which a body is not counted. Most are that small, and
	// they take no lock; the limit on connections bounds their total.
	small = 16 << 10
	// smallDecoded is the same for a DecodedSize.
	smallDecoded = 4 * small
	// tiny is the size below which no DecodedSize is worked out.
	tiny = 1 << 10
)

var (
	ErrTooLarge = errors.New("the body is over its limit")
	ErrNoRoom   = errors.New("too many large bodies are in memory")
)

// Allowance is the memory that large bodies share. A body that finds it spent
// waits. What they are decoded into has a pool of its own, or bodies that wait
// to be decoded would leave no room to do it.
type Allowance struct {
	raw, decoded lane
}

// NewAllowance returns an Allowance of the given bytes for bodies, and as many
// again for their decoded forms.
func NewAllowance(size int64) *Allowance {
	return &Allowance{raw: lane{pool: newPool(size)}, decoded: lane{pool: newPool(size)}}
}

// Lane returns the same memory for one more sender. However much the others
// hold, it may read one body at a time, so that they cannot stall it.
func (a *Allowance) Lane() *Allowance {
	return &Allowance{raw: lane{pool: a.raw.pool}, decoded: lane{pool: a.decoded.pool}}
}

// Used returns the bytes that are leased now.
func (a *Allowance) Used() int64 { return a.raw.inUse() + a.decoded.inUse() }

// Lease is one body's share of an Allowance. The zero Lease holds nothing.
type Lease struct {
	raw, decoded *share
}

// Held reports whether the lease needs releasing.
func (l Lease) Held() bool { return l != Lease{} }

// Release gives the memory back. Call it when the body is no longer used.
func (l Lease) Release() {
	l.decoded.release()
	l.raw.release()
}

// DecodedSize estimates the memory that JSON takes as Go values, which may be
// fifty times its own. It counts inside strings too, as those often hold JSON.
func DecodedSize(text []byte) int64 {
	const perValue, perObject = 64, 256
	count := func(mark byte) int64 { return int64(bytes.Count(text, []byte{mark})) }
	return int64(len(text)) + perValue*(count(',')+count('[')) + perObject*count('{')
}

// Read is ReadRaw for a body that will be decoded, and waits for room for that too.
func (a *Allowance) Read(ctx context.Context, r io.Reader, declared, limit int64) ([]byte, Lease, error) {
	body, lease, err := a.ReadRaw(ctx, r, declared, limit)
	if err != nil || len(body) < tiny {
		return body, lease, err
	}
	size := DecodedSize(body)
	if size <= smallDecoded {
		return body, lease, nil
	}
	lease.decoded = &share{lane: &a.decoded}
	if !lease.decoded.growTo(ctx, size) {
		lease.Release()
		return body, Lease{}, ErrNoRoom
	}
	return body, lease, nil
}

// ReadRaw reads all of r, which declares its length, or -1. Waiting for room ends
// with ctx. After an error the lease holds nothing, and the bytes read so far
// come with it.
func (a *Allowance) ReadRaw(ctx context.Context, r io.Reader, declared, limit int64) ([]byte, Lease, error) {
	if declared > limit {
		return nil, Lease{}, ErrTooLarge
	}
	var lease Lease
	var body []byte
	for {
		if len(body) == cap(body) {
			size := nextSize(int64(len(body)), declared, limit)
			if size > small && lease.raw == nil {
				lease.raw = &share{lane: &a.raw}
			}
			if size > small && !lease.raw.growTo(ctx, size) {
				lease.Release()
				return body, Lease{}, ErrNoRoom
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > limit:
			err = ErrTooLarge
		case err == nil:
			continue
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a cut-off body
			return body, lease, nil
		case lease.Held() && lease.raw.granted != nil && ctx.Err() != nil:
			err = ErrNoRoom // the wait used up its time, which is not the sender's fault
		}
		lease.Release()
		return body, Lease{}, err
	}
}

// nextSize has one byte to spare, in which to meet the end or pass the limit.
// A declared length is believed only in proportion to what has come, so that
// senders who stall hold little memory.
func nextSize(have, declared, limit int64) int64 {
	const credit = 8
	switch {
	case declared >= have:
		// Dividing from the end makes the last copy a small one.
		size := declared + 1
		for size > max(small, credit*(have+1)) {
			size = size/credit + 1
		}
		return max(size, min(declared+1, 2*have))
	case have == 0:
		return min(4<<10, limit+1)
	case 2*have >= limit:
		return limit + 1
	default:
		return 2 * have
	}
}

// MayWait reports whether reading a body of the declared length, or -1, can
// have to wait for room.
func MayWait(declared int64) bool { return declared < 0 || declared >= tiny }
