package result

import (
	"strings"
	"testing"
)

func TestDeepNestingIsNotRememberedAtEveryLevel(t *testing.T) {
	item := strings.Repeat("[", 120) + `"` + strings.Repeat("a", worthRemembering) + `"` + strings.Repeat("]", 120)
	d := newDocument([]byte("["+strings.Repeat(item+",", 99)+item+"]"), 1000)
	if root := d.measure(0); root.count != 100 || len(d.remembered) > len(d.text)/worthRemembering {
		t.Errorf("%d containers of %d items are remembered for %d bytes", len(d.remembered), root.count, len(d.text))
	}
}
