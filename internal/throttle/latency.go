package throttle

import "time"

// latencyLife is how long a latency is believed with no new sample.
const latencyLife = time.Minute

// Latency is a moving mean and deviation, kept as TCP keeps its round-trip time.
type Latency struct {
	mean, deviation time.Duration
	updated         time.Time
}

// add takes in an attempt that has just been answered.
func (l *Latency) add(started time.Time) {
	now := time.Now()
	if took := now.Sub(started); now.Sub(l.updated) >= latencyLife {
		l.mean, l.deviation = took, took/4
	} else {
		l.deviation += ((took - l.mean).Abs() - l.deviation) / 4
		l.mean += (took - l.mean) / 8
	}
	l.updated = now
}

// Usual is the time that an attempt takes on average.
func (l Latency) Usual() time.Duration { return l.mean }

// Most is a time that nearly every attempt ends within.
func (l Latency) Most() time.Duration { return l.mean + max(4*l.deviation, l.mean/4) }
