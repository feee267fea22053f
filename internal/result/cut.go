package result

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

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
	c := cutter{writer: writer{document: newDocument(v, limit)}}
	root := c.measure(0)
	switch {
	case root.full <= limit && len(c.text) < len(v)/2:
		return bytes.Clone(c.text), "" // or it would keep all of its buffer
	case root.full <= limit:
		return c.text, ""
	case root.least > limit && (!root.isContainer() || root.least == root.full):
		c.out = []byte("null")
	default:
		c.write(root, limit)
	}
	return c.out, fmt.Sprintf("The result was cut from %d bytes to fit %d: %s.", root.full, limit, c.whatIsMissing())
}

// cutter writes what fits of a document, and notes what does not.
type cutter struct {
	writer
	containers, strings []loss
}

// loss is a container that lost children, or a string that lost its end.
type loss struct {
	of    node
	bytes int
	kept  []pick
}

// write appends n in at most room bytes.
func (c *cutter) write(n node, room int) {
	switch {
	case n.full <= room:
		c.writeWhole(n)
	case n.isContainer():
		c.writeContainer(n, room)
	default:
		kept := stringPrefix(n.text, room-len(tool.CutMark+`"`))
		c.out = append(append(c.out, kept...), tool.CutMark+`"`...)
		c.strings = append(c.strings, loss{of: n, bytes: n.full - len(kept)})
	}
}

func (c *cutter) writeContainer(n node, room int) {
	chosen := c.choose(n, room)
	end, lost := c.size()+chosen.left, n.full
	c.open(n)
	for _, child := range chosen.picks {
		end += len(child.name) + child.room + 1 // so what one child leaves, the next may use
		lost -= child.full
		c.beginChild(child.node)
		c.write(child.node, end-c.size())
	}
	c.close(n)
	if len(chosen.picks) < n.count {
		c.containers = append(c.containers, loss{n, lost, chosen.picks})
	}
}

// whatIsMissing names the largest losses, and counts the rest.
func (c *cutter) whatIsMissing() string {
	const maxNamed = 3
	largestFirst := func(a, b loss) int { return b.bytes - a.bytes }
	slices.SortStableFunc(c.containers, largestFirst)
	var parts []string
	for _, l := range c.containers[:min(len(c.containers), maxNamed)] {
		first, kept := "", len(l.kept)
		if kept > 0 && l.kept[kept-1].index == kept-1 {
			first = "the first "
		}
		parts = append(parts, fmt.Sprintf("it shows %s%d of %d %s%s", first, kept, l.of.count, l.of.childrenName(), l.of.place()))
	}
	if others := len(c.containers) - maxNamed; others > 0 {
		parts = append(parts, fmt.Sprintf("%d more arrays or objects are incomplete", others))
	}
	switch {
	case len(c.strings) > 1:
		example := slices.MinFunc(c.strings, largestFirst).of.jqPath()
		parts = append(parts, fmt.Sprintf("%d long strings such as %s end early at %s", len(c.strings), example, tool.CutMark))
	case len(c.strings) == 1:
		parts = append(parts, "the text"+c.strings[0].of.place()+" ends early at "+tool.CutMark)
	case len(parts) == 0:
		return "none of it could be kept"
	}
	return strings.Join(parts, ", and ")
}
