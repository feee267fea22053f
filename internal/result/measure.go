package result

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

const (
	shortString = 256  // no string this short is cut
	shortToken  = 2048 // nor one without spaces, such as a cursor, if the limit has room for it
	shortURL    = 8192 // nor a URL
	fairString  = 512  // what a long string keeps before items are dropped for its sake
	leastString = 32   // what it keeps at the very least

	// A container is remembered if measuring it meant scanning this many bytes.
	// That keeps the time linear without a tree, which would take many times the text's memory.
	worthRemembering = 1024
	maxCutDepth      = 128
)

// document is a result as compact JSON, which is measured where it lies.
type document struct {
	text       []byte
	limit      int
	remembered map[int]node // by start
	scanned    int          // bytes, outside the containers that are remembered
}

// node is one value in a document, with the room that it asks for.
type node struct {
	text  []byte
	start int // in the document
	count int // of its children

	full  int // to be written whole; the data of images and audio is free
	fair  int // with its long strings shortened, and nothing else lost
	least int // to be written at all

	isMedia bool // an image or audio block
	isBlock bool // an MCP block or resource, which needs all of its members

	name         []byte // `"name":`, if it is a member
	parent       *node
	index, depth int
}

func (n node) isContainer() bool { return n.text[0] == '{' || n.text[0] == '[' }

// newDocument copies v once, since an Encoder writes straight into a bytes.Buffer.
// jsontext.AppendFormat makes two copies, and keeps one in its pool.
func newDocument(v jsontext.Value, limit int) *document {
	out := bytes.NewBuffer(make([]byte, 0, len(v)+len(v)/4+2)) // it grows a Buffer with less to spare
	err := jsontext.NewEncoder(out, tool.ResultOptions).WriteValue(v)
	text := bytes.TrimSuffix(out.Bytes(), []byte("\n"))
	if err != nil {
		text = quote(v)
	}
	return &document{text: text, limit: limit, remembered: map[int]node{}}
}

// children yields the items or members of a container.
func (d *document) children(parent node) iter.Seq[node] {
	return func(yield func(node) bool) {
		for i, at := 0, parent.start+1; i < parent.count; i++ {
			child := d.child(parent.start, at)
			child.parent, child.index, child.depth = &parent, i, parent.depth+1
			if !yield(child) {
				return
			}
			at = child.start + len(child.text) + len(",")
		}
	}
}

// child measures the item or member at one offset, in the container that opens at another.
func (d *document) child(container, at int) node {
	var name []byte
	if d.text[container] == '{' {
		name = d.text[at : at+scalarSize(d.text[at:])+len(":")]
	}
	n := d.measure(at + len(name))
	n.name = name
	d.scanned += len(name) + 1
	return n
}

// measure measures the value that begins at start.
func (d *document) measure(start int) node {
	rest := d.text[start:]
	if rest[0] == '{' || rest[0] == '[' {
		return d.measureContainer(start)
	}
	size := scalarSize(rest)
	d.scanned += size
	n := node{text: rest[:size], start: start, full: size, fair: size, least: size}
	if rest[0] == '"' && d.isLong(rest[1:size-1]) {
		n.fair, n.least = min(size, fairString), leastString
	}
	return n
}

func (d *document) measureContainer(start int) node {
	if n, ok := d.remembered[start]; ok {
		return n
	}
	n := node{start: start, full: 1, fair: 1, least: len("{}")}
	var block blockSigns
	scannedBefore, allLeast, at := d.scanned, 1, start+1
	for ; d.text[at] != '}' && d.text[at] != ']'; n.count++ {
		child := d.child(start, at+min(n.count, len(",")))
		overhead := len(child.name) + 1 // and a comma, or the closing bracket
		n.full += overhead + child.full
		n.fair += overhead + child.fair
		allLeast += overhead + child.least
		block.see(&child)
		at = child.start + len(child.text)
	}
	n.text, n.full, n.fair = d.text[start:at+1], max(n.full, n.least), max(n.fair, n.least)
	block.apply(&n, allLeast)
	if d.scanned-scannedBefore >= worthRemembering {
		d.remembered[start], d.scanned = n, scannedBefore
	}
	return n
}

// scalarSize is the length of the string, number or word with which valid JSON begins.
func scalarSize(text []byte) (size int) {
	if text[0] != '"' {
		for size < len(text) && text[size] != ',' && text[size] != ']' && text[size] != '}' {
			size++
		}
		return size
	}
	for size = 1; text[size] != '"'; size++ {
		if text[size] == '\\' {
			size++
		}
	}
	return size + 1
}

func (d *document) isLong(content []byte) bool {
	if len(content) <= shortString || len(content) > shortURL {
		return len(content) > shortString
	}
	if bytes.ContainsFunc(content, func(c rune) bool { return c == ' ' || c > '~' }) {
		return true
	}
	isURL := bytes.HasPrefix(content, []byte("http:")) || bytes.HasPrefix(content, []byte("https:"))
	return !isURL && len(content) > min(shortToken, d.limit/4*3)
}
