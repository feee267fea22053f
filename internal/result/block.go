package result

import "bytes"

// blockSigns tells from an object's members whether it is one of MCP's content
// blocks, or the resource within one.
type blockSigns struct {
	kind, mimeType  []byte
	data, blob      int // the sizes of those strings
	hasURI, hasBody bool
	holdsMedia      bool
}

func (b *blockSigns) see(member *node) {
	switch name := string(member.name); {
	case name == `"resource":`:
		b.hasBody, b.holdsMedia = true, member.isMedia
	case member.text[0] != '"':
	case name == `"type":`:
		b.kind = member.text
	case name == `"mimeType":`:
		b.mimeType = member.text
	case name == `"data":`:
		b.data = len(member.text)
	case name == `"blob":`:
		b.blob = len(member.text)
	case name == `"uri":`:
		b.hasURI = true
	case name == `"text":`:
		b.hasBody = true
	}
}

// apply corrects n's sizes. allLeast is the least room that holds all of its members.
func (b *blockSigns) apply(n *node, allLeast int) {
	switch kind := string(b.kind); {
	case n.count > recordMembers:
	case (kind == `"image"` || kind == `"audio"`) && b.data > 0 && b.mimeType != nil:
		n.keepWhole(b.data)
	case b.hasURI && b.blob > 0 && (bytes.HasPrefix(b.mimeType, []byte(`"image`)) || bytes.HasPrefix(b.mimeType, []byte(`"audio`))):
		n.keepWhole(b.blob)
	case b.hasURI && b.blob > 0: // half of a file is of no use
		n.keepWhole(0)
	case b.hasBody && (b.hasURI || kind == `"text"` || kind == `"resource"`), b.hasURI && kind == `"resource_link"`:
		n.isBlock, n.isMedia, n.least = true, b.holdsMedia, allLeast
	}
}

// keepWhole makes n all or nothing, and leaves its media data out of the count.
func (n *node) keepWhole(mediaBytes int) {
	n.full -= max(0, mediaBytes-len(`""`))
	n.fair, n.least = n.full, n.full
	n.isBlock, n.isMedia = true, mediaBytes > 0
}
