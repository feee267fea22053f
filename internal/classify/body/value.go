package body

import (
	"bytes"
	"iter"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// value is JSON text from the start of one value on. Every successful reply is
// judged, so a value is read only as far as it must be, and no tree is built.
type value []byte

func (v value) kind() jsontext.Kind { return jsontext.Value(v).Kind() }
func (v value) isContainer() bool   { return v.kind() == '{' || v.kind() == '[' }

// inside is what follows a container's opening bracket.
func (v value) inside() value { return bytes.TrimLeft(v[1:], " \t\r\n") }

// isEmpty is true for null, "", [] and {}, and where the text is broken.
func (v value) isEmpty() bool {
	if v.isContainer() {
		return v.inside().kind() == '}' || v.inside().kind() == ']'
	}
	return v.kind() == 'n' || v.kind() == 0 || bytes.HasPrefix(v, []byte(`""`))
}

// word is the text of a short scalar, without quotes. It is nil for any other value.
func (v value) word() []byte {
	text, isString := bytes.CutPrefix(v, []byte(`"`))
	ends := ",} \t\r\n"
	if isString {
		ends = `"`
	}
	if end := bytes.IndexAny(text[:min(len(text), longestName)], ends); end > 0 && !v.isContainer() {
		return text[:end]
	}
	return nil
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// members yields an object's members, each before its value is scanned. It stops where the JSON is broken.
func (v value) members() iter.Seq2[[]byte, value] {
	return func(yield func([]byte, value) bool) {
		if v.kind() != '{' {
			return
		}
		d := decoders.Get().(*decoder)
		defer decoders.Put(d)
		d.input = *bytes.NewBuffer(v)
		d.Reset(&d.input, lenient...)
		for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; _, err = d.ReadValue() {
			name, err := d.ReadValue()
			end := int(d.InputOffset())
			if err != nil || !yield(v[end-len(name)+1:end-1], bytes.TrimLeft(v[end:], ": \t\r\n")) {
				return
			}
		}
	}
}
