package mcpwire

import "testing"

func TestRecentKeepsTheNewestWithinItsLimit(t *testing.T) {
	var r Recent[int, bool]
	for i := range 1000 {
		r.Update(i, 100, func(bool) bool { return true })
	}
	if kept := len(r.newer) + len(r.older); kept > 100 || !r.Get(949) || !r.Get(999) || r.Get(0) {
		t.Errorf("kept %d", kept)
	}
}
