package result

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// Cut returns v in at most limit bytes, not counting the data of images and
// audio, and one sentence for the model on what is missing. The notice is empty
// if nothing is, though white space may have gone. A limit of 0 is no limit, and
// one under 4 is taken as 4, the size of null.
func Cut(v jsontext.Value, limit int) (cut jsontext.Value, notice string) {
	if limit <= 0 || len(v) <= limit {
		return v, ""
	}
	limit = max(limit, len("null"))
	c := cutter{measurer: newMeasurer(v, limit)}
	text, root := c.text, c.measure(0, 0)
	switch {
	case root.full <= limit && len(text) < len(v)/2:
		return bytes.Clone(text), "" // or it would keep all of its buffer
	case root.full <= limit:
		return text, ""
	case root.least > limit && (!c.isContainer(root) || root.least == root.full):
		c.out = []byte("null")
	default:
		c.write(root, limit)
	}
	return c.out, c.losses.notice(root.full, limit)
}

// cutter writes what fits of one text.
type cutter struct {
	*measurer
	out    []byte
	path   []pick // to the value being written
	losses losses
}

// write appends p in at most room bytes, and returns how many it used.
func (c *cutter) write(p part, room int) (used int) {
	switch {
	case p.full <= room:
		c.out = append(c.out, c.text[p.start:p.end]...)
		return p.full
	case c.isContainer(p):
		return c.writeContainer(p, room)
	default:
		kept := stringPrefix(c.text[p.start:p.end], room-len(tool.CutMark+`"`))
		c.out = append(append(c.out, kept...), tool.CutMark+`"`...)
		c.losses.shortened(p.full-len(kept), c.where)
		return len(kept) + len(tool.CutMark+`"`)
	}
}

func (c *cutter) writeContainer(p part, room int) (used int) {
	var chosen choice
	isArray, depth := c.text[p.start] == '[', len(c.path)
	switch {
	case depth >= maxCutDepth:
	case isArray:
		chosen = c.chooseItems(p, room, depth)
	default:
		chosen = c.chooseMembers(p, room, depth)
	}
	chosen.share()

	c.out, used = append(c.out, c.text[p.start]), len("[]")
	spare, lost := chosen.left, p.full
	for i, child := range chosen.picks {
		if i > 0 {
			c.out, used = append(c.out, ','), used+1
		}
		c.out, c.path = append(c.out, child.name...), append(c.path, child)
		childUsed := c.write(child.part, child.room+spare)
		c.path = c.path[:depth]
		spare += child.room - childUsed // what one leaves, the next may use
		used += len(child.name) + childUsed
		lost -= child.full
	}
	c.out = append(c.out, c.text[p.end-1])
	if kept := len(chosen.picks); kept < p.count {
		isPrefix := kept > 0 && chosen.picks[kept-1].index == kept-1
		c.losses.dropped(drop{bytes: lost, kept: kept, total: p.count, isArray: isArray, isPrefix: isPrefix}, c.where)
	}
	return used
}

func (c *cutter) where() string { return jqPath(c.path) }

// jqPath spells a path as jq would. Names come from the upstream and go into
// the proxy's own sentence, so only plain ones are shown.
func jqPath(path []pick) string {
	var out strings.Builder
	for _, step := range path {
		if out.Len() > 80 {
			return out.String() + "…"
		}
		switch name := strings.Trim(string(step.name), `":`); {
		case step.name == nil:
			out.WriteString("[" + strconv.Itoa(step.index) + "]")
		case name != "" && len(name) <= 40 && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") == "":
			out.WriteString("." + name)
		default:
			out.WriteString(".*")
		}
	}
	return out.String()
}

// stringPrefix returns at most size bytes of a string literal, ending between
// characters. Compacting has left no escaped surrogate pair to split.
func stringPrefix(literal []byte, size int) []byte {
	at := len(`"`)
	for {
		_, width := utf8.DecodeRune(literal[at:])
		if literal[at] == '\\' {
			width = len(`\n`)
			if literal[at+1] == 'u' {
				width = len(`\u0000`)
			}
		}
		if at+width > size {
			return literal[:at]
		}
		at += width
	}
}
