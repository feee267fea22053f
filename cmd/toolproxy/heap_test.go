package main

import (
	"math"
	"runtime/debug"
	"testing"
)

func TestTheHeapFloorGivesWayToTheOperatorsSettings(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		gogc  string
		limit int64
		want  int
	}{
		{"", math.MaxInt64, heapFloor},
		{"", 850 << 20, heapFloor},
		{"", 96 << 20, 0},
		{"100", math.MaxInt64, 0},
	} {
		t.Setenv("GOGC", c.gogc)
		debug.SetMemoryLimit(c.limit)
		ballast = nil
		if raiseHeapFloor(); len(ballast) != c.want {
			t.Errorf("%+v: a floor of %d", c, len(ballast))
		}
	}
}
