package result

import (
	"fmt"
	"slices"
	"strings"

	"toolproxy/internal/tool"
)

const maxNamedDrops = 3

// drop is an array or object that lost children.
type drop struct {
	where             string
	bytes             int
	kept, total       int
	isArray, isPrefix bool
}

// losses remembers the largest things that were left out, and counts the rest.
type losses struct {
	largest []drop
	drops   int

	strings     int
	longestLoss int
	longestAt   string
}

func (l *losses) dropped(d drop, where func() string) {
	l.drops++
	at := slices.IndexFunc(l.largest, func(other drop) bool { return other.bytes < d.bytes })
	if at < 0 {
		at = len(l.largest)
	}
	if at < maxNamedDrops {
		d.where = where()
		l.largest = slices.Insert(l.largest, at, d)[:min(l.drops, maxNamedDrops)]
	}
}

func (l *losses) shortened(bytes int, where func() string) {
	if l.strings++; bytes > l.longestLoss {
		l.longestLoss, l.longestAt = bytes, where()
	}
}

func (l *losses) notice(size, limit int) string {
	var parts []string
	for _, d := range l.largest {
		parts = append(parts, d.String())
	}
	if others := l.drops - len(l.largest); others > 0 {
		parts = append(parts, fmt.Sprintf("%d more arrays or objects are incomplete", others))
	}
	switch {
	case l.strings > 1:
		parts = append(parts, fmt.Sprintf("%d long strings such as %s end early at %s", l.strings, l.longestAt, tool.CutMark))
	case l.strings == 1:
		parts = append(parts, "the text"+in(l.longestAt)+" ends early at "+tool.CutMark)
	case len(parts) == 0:
		parts = append(parts, "none of it could be kept")
	}
	return fmt.Sprintf("The result was cut from %d bytes to fit %d: %s.", size, limit, strings.Join(parts, ", and "))
}

func (d drop) String() string {
	first, noun := "", "fields"
	if d.isPrefix {
		first = "the first "
	}
	if d.isArray {
		noun = "items"
	}
	return fmt.Sprintf("it shows %s%d of %d %s%s", first, d.kept, d.total, noun, in(d.where))
}

func in(where string) string {
	if where == "" {
		return ""
	}
	return " in " + where
}
