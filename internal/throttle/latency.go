package throttle

import "time"

// latencyLife is how long a latency is believed with no new sample.
const latencyLife = time.Minute

// Latency is a moving mean and deviation, kept as TCP keeps its round-trip time.
// Each method returns 0 if nothing is known.
type Latency struct {
	mean, deviation time.Duration
	updated         time.Time
}

func (l *Latency) add(took time.Duration, now time.Time) {
	if !l.known() {
		l.mean, l.deviation = took, took/4
	} else {
		l.deviation += ((took - l.mean).Abs() - l.deviation) / 4
		l.mean += (took - l.mean) / 8
	}
	l.updated = now
}

func (l Latency) known() bool { return time.Since(l.updated) < latencyLife }

func (l Latency) plus(deviations time.Duration) time.Duration {
	if !l.known() {
		return 0
	}
	return max(0, l.mean+deviations*l.deviation)
}

// Usual is the time that an attempt takes on average.
func (l Latency) Usual() time.Duration { return l.plus(0) }

// Most is a time that nearly every attempt ends within.
func (l Latency) Most() time.Duration { return max(l.plus(4), l.plus(0)*5/4) }
