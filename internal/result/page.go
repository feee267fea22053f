package result

import (
	"cmp"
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
	p := pager{writer: writer{document: newDocument(v, limit)}, id: at.ID}
	target, err := p.resolve(at.Path)
	if err != nil {
		return Page{}, err
	}
	if size, unit := target.length(); at.Offset > size {
		if unit == "fields" {
			unit += "; for the items or the text in one, give its path too"
		}
		return Page{}, fmt.Errorf("offset %d is past the end, as there are %d %s", at.Offset, size, unit)
	}
	p.write(target, at.Offset, limit)
	if p.next == nil {
		p.next = p.after(target)
	}
	if len(p.postponed) > 0 {
		p.shows += ", and nothing yet of " + strings.Join(p.postponed, ", ")
	}
	return Page{Value: p.out, Shows: p.shows, Next: p.next}, nil
}

// pager writes one page.
type pager struct {
	writer
	id string // of the call whose result it is

	next      *tool.Part
	shows     string
	postponed []string // the first few fields that are shown empty
}

// isText is also true of what cannot be divided in any other way: a huge
// number, or a container nested too deeply. Those are read as their JSON.
func (n node) isText() bool { return !n.isContainer() || n.depth >= maxCutDepth }

func (n node) asText() string {
	if n.text[0] == '"' {
		return unquote(n.text)
	}
	return string(n.text)
}

func (n node) length() (size int, unit string) {
	if n.isText() {
		return utf8.RuneCountInString(n.asText()), "characters"
	}
	return n.count, n.childrenName()
}

// write appends what fits of n, from offset on. If something is left over, it sets next.
func (p *pager) write(n node, offset, room int) {
	switch large, frame := p.largeFields(n); {
	case offset == 0 && n.full <= room:
		p.writeWhole(n)
	case n.isText():
		p.writeText(n, offset, room)
	case offset > 0 || large == nil:
		p.writeList(n, offset, room)
	case frame <= room:
		p.writeRecord(n, large, room-frame)
	default:
		p.out, p.next = append(p.out, "{}"...), p.position(n, 0)
	}
}

func (p *pager) writeText(n node, offset, room int) {
	kept := skipCharacters(n.asText(), offset)
	// A few bytes over room, so that a character split here is never kept.
	if literal := quote(kept[:min(len(kept), room+utf8.UTFMax)]); len(literal) > room {
		kept = unquote(append(stringPrefix(literal, room-len(`"`)), '"'))
		if lineEnd := strings.LastIndexByte(kept, '\n'); lineEnd > len(kept)/4*3 {
			kept = kept[:lineEnd+1]
		}
	}
	p.out = append(p.out, quote(kept)...)
	p.wrote(n, offset, offset+utf8.RuneCountInString(kept))
}

// writeList writes the items of an array, or the fields of a table, in order.
func (p *pager) writeList(n node, offset, room int) {
	end, shown := p.size()+room-len("]"), offset
	p.open(n)
	for child := range p.children(n) {
		if child.index < offset {
			continue
		}
		left := end - p.size() - min(shown-offset, len(",")) - len(child.name)
		if child.full > left {
			if shown == offset && p.isOversize(child) && !p.begin(child, left) {
				p.next = p.position(child, 0)
			}
			break
		}
		p.beginChild(child)
		p.writeWhole(child)
		shown++
	}
	p.close(n)
	if p.next == nil {
		p.wrote(n, offset, shown)
	}
}

// isOversize reports whether a child of a list is too large for a page by itself.
func (p *pager) isOversize(child node) bool { return len("[]")+len(child.name)+child.full > p.limit }

// begin writes what fits of a child, unless its start alone would mislead: a number
// would become text, and an MCP block would lack a field or hold half a file.
func (p *pager) begin(child node, room int) bool {
	divisible := child.text[0] == '"' || !child.isText()
	if child.full > room && (room < len("{}") || !divisible || child.isBlock && child.least > room) {
		return false
	}
	p.beginChild(child)
	p.write(child, 0, room)
	return true
}

// largeFields chooses, for a record that does not fit a page, the fields that are
// shown in turn. Frame is its size with those empty. For anything else it gives nil.
func (p *pager) largeFields(n node) (large map[int]bool, frame int) {
	if n.text[0] != '{' || n.full <= p.limit || n.count > recordMembers {
		return nil, 0
	}
	fields, frame := slices.Collect(p.children(n)), len("{")
	for _, field := range fields {
		frame += len(field.name) + field.full + 1
	}
	slices.SortStableFunc(fields, func(a, b node) int { return b.full - a.full })
	large = map[int]bool{}
	for _, field := range fields {
		if field.isContainer() || field.text[0] == '"' {
			large[field.index] = true
			if frame -= field.full - len("{}"); frame <= p.limit/2 {
				return large, frame
			}
		}
	}
	return nil, 0
}

// writeRecord writes a record's frame, and gives the spare room to its large fields in turn.
func (p *pager) writeRecord(n node, large map[int]bool, spare int) {
	const maxNamed = 3
	p.open(n)
	for field := range p.children(n) {
		switch frameEnd := p.size() + min(field.index, len(",")) + len(field.name) + len("{}"); {
		case !large[field.index]:
			p.beginChild(field)
			p.writeWhole(field)
		case p.next == nil && p.begin(field, spare+len("{}")):
			spare -= p.size() - frameEnd
		default:
			p.beginChild(field)
			p.open(field)
			p.close(field)
			p.next = cmp.Or(p.next, p.position(field, 0))
			if len(p.postponed) < maxNamed {
				p.postponed = append(p.postponed, field.jqPath())
			}
		}
	}
	p.close(n)
	p.shows = cmp.Or(p.shows, "the small fields"+n.place())
}

// wrote records that the page has n's children or characters from one offset up to another.
func (p *pager) wrote(n node, from, to int) {
	total, unit := n.length()
	if to < total {
		p.next = p.position(n, to)
	}
	p.shows = span(from, to, total, unit) + n.place()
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

func (p *pager) position(n node, offset int) *tool.Part {
	return &tool.Part{ID: p.id, Path: string(n.pointer()), Offset: offset}
}

// after returns where the pages go on once n is complete. It is nil at the end,
// and for a value that its parent's page shows whole.
func (p *pager) after(n node) *tool.Part {
	if n.parent == nil {
		return nil
	}
	switch large, _ := p.largeFields(*n.parent); {
	case large == nil && !p.isOversize(n), large != nil && !large[n.index]:
		return nil
	case large == nil && n.index+1 < n.parent.count:
		return p.position(*n.parent, n.index+1)
	case large != nil:
		for field := range p.children(*n.parent) {
			if field.index > n.index && large[field.index] {
				return p.position(field, 0)
			}
		}
	}
	return p.after(*n.parent)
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
