package fleet

import (
	"slices"
	"time"

	"toolproxy/internal/throttle"
)

const (
	// bookAhead is how early a start can be booked. One that goes unused is lost,
	// so only those that are nearly due are handed out.
	bookAhead = 250 * time.Millisecond
	// If the store takes longer than slowAfter, the replica keeps to its own share for aloneFor.
	slowAfter = 150 * time.Millisecond
	aloneFor  = time.Second
	// A period is taken to be a little longer than it is, since requests do not
	// reach the upstream as evenly as they leave.
	maxMargin = 50 * time.Millisecond
)

// bookScript keeps the last starts, in microseconds of the store's clock. It
// returns the delay of each start that it books, or else that of the next, negated.
const bookScript = `
local calls, period, count, ahead = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('time')
local now, delays = time[1] * 1000000 + time[2], {}
for i = 1, count do
  local delay = math.max(0, (redis.call('lindex', KEYS[1], -calls) or 0) + period - now)
  if delay > ahead then
    if i == 1 then return {-delay} end
    break
  end
  redis.call('rpush', KEYS[1], string.format('%.0f', now + delay))
  delays[i] = delay
end
redis.call('ltrim', KEYS[1], -calls, -1)
redis.call('pexpire', KEYS[1], math.ceil((period + ahead) / 1000))
return delays`

// Rate is an upstream's shared_rate_limit. It implements throttle.SharedRate.
type Rate struct {
	fleet  *Fleet
	key    string
	calls  int
	period time.Duration

	own        []time.Time // this replica's starts within the period, oldest first
	aloneUntil time.Time
}

// Rate returns the limit of so many calls in a period to the named upstream. If
// that is the old one, it goes on with its count.
func (f *Fleet) Rate(upstream string, calls int, period time.Duration, old throttle.SharedRate) *Rate {
	f.startBeating()
	period += min(period/20, maxMargin)
	if r, ok := old.(*Rate); ok && r.calls == calls && r.period == period {
		return r
	}
	return &Rate{fleet: f, key: "rate:" + upstream, calls: calls, period: period}
}

// Reserve books at most a replica's share at a time, so that one with a long
// queue cannot shut the others out.
func (r *Rate) Reserve(count int) throttle.Reservation {
	replicas := r.fleet.Replicas()
	share := max(1, r.calls/replicas)
	booked, ok := r.bookInStore(min(count, share))
	// With more replicas than calls, a share is one call in a longer period.
	period := max(r.period, r.period/time.Duration(r.calls)*time.Duration(replicas))
	for len(r.own) > r.calls || len(r.own) > 0 && time.Since(r.own[0]) >= period {
		r.own = r.own[1:]
	}
	if !ok {
		booked = r.bookAlone(count, share, period)
	}
	r.own = append(r.own, booked.Starts...)
	return booked
}

func (r *Rate) bookInStore(count int) (booked throttle.Reservation, ok bool) {
	if r.fleet.redis == nil || time.Now().Before(r.aloneUntil) {
		return booked, false
	}
	delays, _ := r.fleet.eval(slowAfter, bookScript, r.key, r.calls, r.period.Microseconds(), count, bookAhead.Microseconds()).Int64Slice()
	now := time.Now()
	if len(delays) == 0 {
		r.aloneUntil = now.Add(aloneFor)
		return booked, false
	}
	if delays[0] < 0 {
		next := now.Add(time.Duration(-delays[0]) * time.Microsecond)
		return throttle.Reservation{NextFree: next, AskAt: next.Add(-bookAhead / 2)}, true
	}
	for _, delay := range delays {
		booked.Starts = append(booked.Starts, now.Add(time.Duration(delay)*time.Microsecond))
	}
	return booked, true
}

// bookAlone books what is left of this replica's share, to start now.
func (r *Rate) bookAlone(count, share int, period time.Duration) throttle.Reservation {
	if free := share - len(r.own); free > 0 {
		return throttle.Reservation{Starts: slices.Repeat([]time.Time{time.Now()}, min(count, free))}
	}
	next := r.own[len(r.own)-share].Add(period)
	return throttle.Reservation{NextFree: next, AskAt: next}
}
