package result

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// minPageSize has room for one character, however it is escaped.
const minPageSize = 16

// Page is one part of a result. Unlike a Cut it loses nothing: the pages that
// follow one another from the start hold each item, field and character once.
type Page struct {
	// Value has the shape of what the path points to.
	Value jsontext.Value
	// Shows says which part it is, as in "items 41 to 80 of 100 in .rows".
	Shows string
	// Next is nil after the last page.
	Next *tool.Part
}

// ReadPage returns the page of v that is asked for, in at most limit bytes, not
// counting the data of images and audio. Errors are written for the model.
//
// An array gives whole items, unless one is too large for a page by itself. An
// object gives all its small fields at once, and its large ones in turn.
func ReadPage(v jsontext.Value, at tool.Part, limit int) (Page, error) {
	if at.Search != "" {
		return search(v, at, limit)
	}
	limit = max(limit, minPageSize)
	g := pager{measurer: newMeasurer(v, limit), id: at.ID}
	var err error
	if g.path, err = g.resolve(at.Path); err != nil {
		return Page{}, err
	}
	target := g.path[len(g.path)-1].part
	if size, unit := g.length(target); at.Offset > size {
		if unit == "fields" {
			unit += "; for the items or the text in one, give its path too"
		}
		return Page{}, fmt.Errorf("offset %d is past the end, as there are %d %s", at.Offset, size, unit)
	}
	g.write(target, at.Offset, limit)
	if g.next == nil {
		g.next = g.after()
	}
	if len(g.postponed) > 0 {
		g.shows += ", and nothing yet of " + strings.Join(g.postponed, ", ")
	}
	return Page{Value: g.out, Shows: g.shows, Next: g.next}, nil
}

// pager writes one page.
type pager struct {
	*measurer
	id   string // of the call whose result it is
	path []pick // from the root to the value being written
	out  []byte

	next      *tool.Part
	shows     string
	postponed []string // the first few fields that are shown empty
}

func (g *pager) depth() int { return len(g.path) - 1 }

// isText is also true of what cannot be divided in any other way: a huge
// number, or a container nested too deeply. Those are read as their JSON.
func (g *pager) isText(p part) bool { return !g.isContainer(p) || g.depth() >= maxCutDepth }

func (g *pager) textOf(p part) string {
	if literal := g.text[p.start:p.end]; literal[0] != '"' {
		return string(literal)
	}
	return unquote(g.text[p.start:p.end])
}

func (g *pager) length(p part) (size int, unit string) {
	switch {
	case g.isText(p):
		return utf8.RuneCountInString(g.textOf(p)), "characters"
	case g.text[p.start] == '[':
		return p.count, "items"
	default:
		return p.count, "fields"
	}
}

// write appends what fits of p from offset, and returns how much room it used.
// If something is left over, it sets next.
func (g *pager) write(p part, offset, room int) (used int) {
	if offset == 0 && p.full <= room {
		g.out = append(g.out, g.text[p.start:p.end]...)
		return p.full
	}
	if g.isText(p) {
		return g.writeText(p, offset, room)
	}
	if large, frame := g.largeFields(p, g.depth()); large != nil && offset == 0 && frame <= room {
		return g.writeRecord(p, large, frame, room)
	} else if large != nil && offset == 0 {
		g.out, g.next = append(g.out, "{}"...), g.position(0)
		return len("{}")
	}
	return g.writeList(p, offset, room)
}

func (g *pager) writeText(p part, offset, room int) (used int) {
	rest := skipCharacters(g.textOf(p), offset)
	kept := rest
	// A few bytes over room, so that a character split here is never kept.
	if literal := quote([]byte(rest[:min(len(rest), room+utf8.UTFMax)])); len(literal) > room {
		kept = unquote(append(stringPrefix(literal, room-len(`"`)), '"'))
		if lineEnd := strings.LastIndexByte(kept, '\n'); lineEnd > len(kept)/4*3 {
			kept = kept[:lineEnd+1]
		}
	}
	literal := quote([]byte(kept))
	g.out = append(g.out, literal...)
	g.wrote(p, offset, offset+utf8.RuneCountInString(kept), len(kept) < len(rest))
	return len(literal)
}

// writeList writes the items of an array, or the fields of a table, in order.
func (g *pager) writeList(p part, offset, room int) (used int) {
	g.out, used = append(g.out, g.text[p.start]), len("[]")
	end := offset
	for i, child := range g.children(p, g.depth()) {
		if i < offset {
			continue
		}
		overhead := min(i-offset, len(",")) + len(child.name)
		if used+overhead+child.full > room {
			if i == offset && g.isOversize(child) {
				used += g.writeOversize(pick{part: child, index: i}, room-used)
			}
			break
		}
		if i > offset {
			g.out = append(g.out, ',')
		}
		g.out = append(append(g.out, child.name...), g.text[child.start:child.end]...)
		used, end = used+overhead+child.full, i+1
	}
	g.out = append(g.out, g.text[p.end-1])
	if g.next == nil {
		g.wrote(p, offset, end, end < p.count)
	}
	return used
}

// isOversize reports whether a child of a list is too large for a page by itself.
func (g *pager) isOversize(child part) bool { return len("[]")+len(child.name)+child.full > g.limit }

// writeOversize begins such a child, and leaves next pointing into it.
func (g *pager) writeOversize(child pick, room int) (used int) {
	g.path = append(g.path, child)
	defer func() { g.path = g.path[:g.depth()] }()
	if room -= len(child.name); !g.canBegin(child.part, room) {
		g.next = g.position(0)
		return 0
	}
	g.out = append(g.out, child.name...)
	return len(child.name) + g.write(child.part, 0, room)
}

// canBegin is false where the start of a value would mislead: a number would
// become text, and an MCP block would lack a field or hold half a file.
func (g *pager) canBegin(p part, room int) bool {
	if p.full <= room {
		return true
	}
	return room >= len("{}") && (g.text[p.start] == '"' || !g.isText(p)) && (!p.isBlock || p.least <= room)
}

// largeFields chooses, for a record that does not fit a page, the fields that are
// shown in turn. Frame is its size with those empty. For anything else it gives nil.
func (g *pager) largeFields(p part, depth int) (large map[int]bool, frame int) {
	if g.text[p.start] != '{' || p.full <= g.limit || p.count > recordMembers {
		return nil, 0
	}
	var fields []pick
	frame = len("{")
	for i, field := range g.children(p, depth) {
		frame += len(field.name) + field.full + 1
		if g.isContainer(field) || g.text[field.start] == '"' {
			fields = append(fields, pick{part: field, index: i})
		}
	}
	slices.SortStableFunc(fields, func(a, b pick) int { return b.full - a.full })
	large = map[int]bool{}
	for _, field := range fields {
		large[field.index] = true
		if frame -= field.full - len("{}"); frame <= g.limit/2 {
			return large, frame
		}
	}
	return nil, 0
}

func (g *pager) writeRecord(p part, large map[int]bool, frame, room int) (used int) {
	const maxNamed = 3
	g.out, used = append(g.out, '{'), frame
	for i, field := range g.children(p, g.depth()) {
		if i > 0 {
			g.out = append(g.out, ',')
		}
		g.out, g.path = append(g.out, field.name...), append(g.path, pick{part: field, index: i})
		switch spare := room - used + len("{}"); {
		case !large[i]:
			g.out = append(g.out, g.text[field.start:field.end]...)
		case g.next == nil && g.canBegin(field, spare):
			used += g.write(field, 0, spare) - len("{}")
		default:
			g.out = append(g.out, g.text[field.start], g.text[field.end-1])
			if g.next == nil {
				g.next = g.position(0)
			}
			if len(g.postponed) < maxNamed {
				g.postponed = append(g.postponed, jqPath(g.path[1:]))
			}
		}
		g.path = g.path[:g.depth()]
	}
	g.out = append(g.out, '}')
	if g.shows == "" {
		g.shows = "the small fields" + in(jqPath(g.path[1:]))
	}
	return used
}

// wrote records that the page has p's children or characters from one offset up to another.
func (g *pager) wrote(p part, from, to int, hasMore bool) {
	if hasMore {
		g.next = g.position(to)
	}
	total, unit := g.length(p)
	g.shows = span(from, to, total, unit) + in(jqPath(g.path[1:]))
}

func span(from, to, total int, unit string) string {
	switch from {
	case to:
		return fmt.Sprintf("none of the %d %s", total, unit)
	case 0:
		return fmt.Sprintf("the first %d of %d %s", to, total, unit)
	default:
		return fmt.Sprintf("%s %d to %d of %d", unit, from+1, to, total)
	}
}

func (g *pager) position(offset int) *tool.Part {
	return &tool.Part{ID: g.id, Path: pointerTo(g.path[1:]), Offset: offset}
}

// after returns where the pages go on once the value at path is complete. It is
// nil at the end, and for a value that its parent's page shows whole.
func (g *pager) after() *tool.Part {
	for g.depth() > 0 {
		child := g.path[g.depth()]
		g.path = g.path[:g.depth()]
		parent := g.path[g.depth()].part
		large, _ := g.largeFields(parent, g.depth())
		switch {
		case large == nil && !g.isOversize(child.part), large != nil && !large[child.index]:
			return nil
		case large == nil && child.index+1 < parent.count:
			return g.position(child.index + 1)
		case large == nil:
			continue
		}
		for i, field := range g.children(parent, g.depth()) {
			if i > child.index && large[i] {
				g.path = append(g.path, pick{part: field, index: i})
				return g.position(0)
			}
		}
	}
	return nil
}

func skipCharacters(text string, count int) string {
	for at := range text {
		if count == 0 {
			return text[at:]
		}
		count--
	}
	return ""
}
