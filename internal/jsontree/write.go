package jsontree

import "github.com/go-json-experiment/json/jsontext"

// JSON returns v as compact JSON, or nil for a nil Value. Invalid UTF-8 becomes
// U+FFFD, and an Invalid value null.
func (v *Value) JSON() jsontext.Value {
	if v == nil {
		return nil
	}
	return v.appendJSON(make([]byte, 0, 128))
}

func (v *Value) appendJSON(out []byte) []byte {
	switch {
	case v == nil || v.Kind == Invalid:
		return append(out, "null"...)
	case v.Kind == String:
		return appendQuoted(out, v.Text)
	case v.Kind != Object && v.Kind != Array:
		return append(out, v.Text...)
	}
	out = append(out, byte(v.Kind))
	for i, m := range v.children {
		if i > 0 {
			out = append(out, ',')
		}
		if v.Kind == Object {
			out = append(appendQuoted(out, m.Name), ':')
		}
		out = m.Value.appendJSON(out)
	}
	if v.Kind == Object {
		return append(out, '}')
	}
	return append(out, ']')
}

func appendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // its only error reports the replaced UTF-8
	return out
}

// Size estimates the length of v's JSON. It stops counting soon after limit.
func (v *Value) Size(limit int) int {
	if v == nil {
		return 0
	}
	size := len(v.Text) + 3
	for _, m := range v.children {
		if size > limit {
			break
		}
		size += len(m.Name) + m.Value.Size(limit-size)
	}
	return size
}
