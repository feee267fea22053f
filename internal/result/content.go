package result

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// Additions returns the blocks of an MCP tool's content that do not merely
// repeat its structured value, as an array, or nil if there are none.
func Additions(content, structured jsontext.Value) jsontext.Value {
	blocks, _ := splitContent(content, structured)
	if len(blocks) == 0 {
		return nil
	}
	return array(blocks)
}

// splitContent returns the blocks that add to a structured value, and whether
// any other block repeats it.
func splitContent(content, structured jsontext.Value) (additions []jsontext.Value, repeated bool) {
	var copies map[string]bool
	for _, block := range items(content) {
		text, isText := textOfBlock(block)
		isCopy := isText && text == string(structured)
		if isText && !isCopy {
			if copies == nil {
				copies = copiesOf(structured)
			}
			isCopy = copies[text] || copies[canonical(jsontext.Value(text))]
		}
		if isCopy {
			repeated = true
		} else {
			additions = append(additions, block)
		}
	}
	return additions, repeated
}

// copiesOf returns the texts that repeat a structured value. SDKs wrap a string
// or a list in an object of one member, and send as text what was inside: the
// string, the list, or one block for each item.
func copiesOf(structured jsontext.Value) map[string]bool {
	const maxItems = 10_000
	copies := map[string]bool{}
	add := func(v jsontext.Value) {
		copies[canonical(v)] = true
		if v.Kind() == '"' {
			copies[unquote(v)] = true
		}
	}
	add(structured)
	if inner := onlyMember(structured); inner != nil {
		add(inner)
		if count, _ := Count(inner); count <= maxItems {
			for _, item := range items(inner) {
				add(item)
			}
		}
	}
	return copies
}

// canonical returns JSON in one spelling, and any other text as it is.
func canonical(text jsontext.Value) string {
	out, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
	if err != nil {
		return string(text)
	}
	return string(out)
}

// onlyMember returns the value in an object of one member, or nil.
func onlyMember(object jsontext.Value) jsontext.Value {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(object), tool.ResultOptions)
	if open, _ := tokens.ReadToken(); open.Kind() != '{' || tokens.SkipValue() != nil {
		return nil
	}
	value, _ := tokens.ReadValue()
	value = value.Clone()
	if tokens.PeekKind() != '}' {
		return nil
	}
	return value
}

func textOfBlock(block jsontext.Value) (text string, isText bool) {
	var b struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	err := json.Unmarshal(block, &b, tool.ResultOptions)
	return b.Text, err == nil && b.Type == "text"
}

// Count returns the number of items, if the valid JSON v is an array.
func Count(v jsontext.Value) (n int, isArray bool) {
	if v.Kind() != '[' {
		return 0, false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(v), tool.ResultOptions)
	_, _ = tokens.ReadToken()
	for tokens.PeekKind() != ']' {
		if _, err := tokens.ReadValue(); err != nil {
			break
		}
		n++
	}
	return n, true
}

// items returns nothing for a value that is not an array.
func items(v jsontext.Value) (list []jsontext.Value) {
	if v.Kind() == '[' {
		_ = json.Unmarshal(v, &list, tool.ResultOptions) // results are valid JSON
	}
	return list
}

func array(list []jsontext.Value) jsontext.Value {
	out := jsontext.Value("[")
	for i, item := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

func unquote[Text ~string | ~[]byte](literal Text) string {
	text, _ := jsontext.AppendUnquote(nil, literal) // bad UTF-8 is replaced, which will do
	return string(text)
}
