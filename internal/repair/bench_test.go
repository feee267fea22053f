package repair

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"testing"
	"time"

	"toolproxy/internal/store"
)

// wellUsed is the record of a long session: its memories of successes are full,
// and it is blocked in a cycle of eight calls.
func wellUsed(b *testing.B) []byte {
	a := newAgent(store.NewMemory(0, 0), false)
	for i := range 2 * maxSuccesses {
		a.run(fmt.Sprint("edit", i), "", success)
		a.run("test", "", failure)
	}
	a.run("test", "", success)
	for i := range 8 * 6 {
		a.run(fmt.Sprint("bad", i%8), fmt.Sprint(i), failure)
	}
	if d, _ := a.replica().Describe(background, testSession); len(d.Calls) != 8 || d.Calls[0].Reason != "cycle" {
		b.Fatalf("got %+v", d)
	}
	return a.replica().load(background, testSession.key()).record
}

func filled(record []byte, count int) *Sessions {
	shared := store.NewMemory(0, 0)
	for i := range count {
		id := SessionID{"client", fmt.Sprint(i)}
		shared.Set(background, id.key(), bytes.Clone(record), time.Hour)
	}
	return NewSessions(shared, time.Hour)
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkMemoryOf100000Sessions(b *testing.B) {
	record := wellUsed(b)
	var megabytes float64
	for b.Loop() {
		before := liveHeap()
		sessions := filled(record, 100_000)
		megabytes = (liveHeap() - before) / 1e6
		runtime.KeepAlive(sessions)
	}
	b.ReportMetric(megabytes, "MB")
	if megabytes >= 100 {
		b.Errorf("the sessions take %.0f MB", megabytes)
	}
}

func BenchmarkCheck(b *testing.B) {
	a := newAgent(nil, false)
	for _, count := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(count, " sessions"), func(b *testing.B) {
			sessions, call := filled(wellUsed(b), count), a.call("A", "")
			ids := make([]string, count)
			for i := range ids {
				ids[i] = fmt.Sprint(i)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				call.Session.Session = ids[i%count]
				sessions.Check(background, call)
			}
		})
	}
}

func BenchmarkSuccessfulCall(b *testing.B) {
	for name, stride := range map[string]uint64{"repeated": 0, "new": 1} {
		b.Run(name, func(b *testing.B) {
			a := newAgent(store.NewMemory(0, 0), false)
			sessions, call := a.replica(), a.call("A", "")
			b.ReportAllocs()
			for n := uint64(0); b.Loop(); n += stride {
				binary.LittleEndian.PutUint64(call.Hash[:], n)
				ticket, _ := sessions.Check(background, call)
				sessions.Finish(background, ticket, success)
			}
		})
	}
}
