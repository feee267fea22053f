package result

import "unicode/utf8"

// writer builds a smaller value out of a document's nodes.
type writer struct {
	*document
	out  []byte
	free int // the bytes of out that are the data of images and audio
}

// size is how much of the limit has been used.
func (w *writer) size() int { return len(w.out) - w.free }

func (w *writer) writeWhole(n node) {
	w.out, w.free = append(w.out, n.text...), w.free+len(n.text)-n.full
}

func (w *writer) open(n node)  { w.out = append(w.out, n.text[0]) }
func (w *writer) close(n node) { w.out = append(w.out, n.text[len(n.text)-1]) }

// beginChild writes what comes before an item's or a member's value.
func (w *writer) beginChild(child node) {
	if last := w.out[len(w.out)-1]; last != '[' && last != '{' {
		w.out = append(w.out, ',')
	}
	w.out = append(w.out, child.name...)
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
