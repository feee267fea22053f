package main

import (
	"os"
	"runtime/debug"
)

const (
	heapFloor = 16 << 20
	// tightLimit is the GOMEMLIMIT under which memory counts for more than CPU.
	tightLimit = 8 * heapFloor
)

// ballast is never touched, so the system gives it no memory, but the garbage
// collector counts it as live.
var ballast []byte

// raiseHeapFloor makes collections rarer while the heap is small. Under load they
// would otherwise run every few hundred calls. A higher GOGC would do that too,
// but would also multiply the peaks that large bodies cause.
func raiseHeapFloor() {
	if os.Getenv("GOGC") == "" && debug.SetMemoryLimit(-1) >= tightLimit {
		ballast = make([]byte, heapFloor)
	}
}
