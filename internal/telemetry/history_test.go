package telemetry

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"toolproxy/internal/tool"
)

func TestHistoryKeepsTheLastFailuresWithinABound(t *testing.T) {
	telemetry := &Telemetry{}
	end := func(id string, status tool.Status, attempts int) {
		long := strings.Repeat("x", 5000) + id
		call := Call{t: telemetry, caller: &tool.Client{User: keptText(long)}, session: long, timeline: &timeline{}}
		for range attempts {
			call.timeline.add(AttemptRecord{Cause: keptText(long)})
		}
		record := call.finalRecord(&tool.Outcome{ID: id, Tool: long, Status: status, Cause: long, Attempts: attempts})
		telemetry.keep(record)
	}
	kept := func(id string) bool {
		return len(telemetry.FindCalls(func(r *CallRecord) bool { return r.ID == id })) == 1
	}
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}

	before := heap()
	for i := range KeptTroubled + 1 {
		end(fmt.Sprint("failed", i), tool.Error, 3)
		end(fmt.Sprint("smooth", i), tool.OK, 1)
	}
	if grown := heap() - before; grown > 36<<20 {
		t.Errorf("the history holds %d MiB", grown>>20)
	}
	for id, want := range map[string]bool{"failed0": false, "failed1": true, "smooth1": false, fmt.Sprint("smooth", KeptTroubled): true} {
		if kept(id) != want {
			t.Errorf("%s is kept: %v", id, !want)
		}
	}
}
