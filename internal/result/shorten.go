package result

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// An MCP result holds its data twice, as Value and as Content, and a client may show
// either. So that they agree, only Value is cut, and Content is made from what is left.

// CutResult is Cut for all of a result. The notice is empty if nothing was lost.
func CutResult(r tool.Result, limit int) (cut tool.Result, notice string) {
	if limit <= 0 || len(r.Value) <= limit && len(r.Content) <= limit {
		return r, ""
	}
	cut = r
	cut.Value, notice = Cut(r.Value, limit)
	if !r.Structured {
		cut.Content = contentFor(r, cut.Value)
		return cut, notice
	}
	additions, repeated := splitContent(r.Content, r.Value)
	shortened, textNotice := Cut(array(additions), limit)
	cut.Content = contentBeside(cut.Value, repeated, shortened)
	switch {
	case textNotice == "":
	case notice == "":
		notice = "Its structured part is whole. " + textNotice
	default:
		notice += " Its text, which differs, was cut too."
	}
	return cut, notice
}

// envelope is what is paged of an MCP result whose own blocks, beside its structured value, are too large.
type envelope struct {
	Structured jsontext.Value `json:"structuredContent"`
	Content    jsontext.Value `json:"content"`
}

// insideText matches where a page of MCP blocks may stop and still hold valid blocks.
var insideText = regexp.MustCompile(`^(/\d+(/resource)?/text)?$`)

// FirstPage returns the first page of a call's result, in the result's form, and the
// whole value that the later pages are read from.
func FirstPage(id string, r tool.Result, limit int) (first tool.Result, page Page, whole jsontext.Value) {
	first, whole = r, r.Value
	if !r.Structured {
		page, _ = ReadPage(whole, tool.Part{ID: id}, limit) // the start is always there
		first.Value, first.Content = page.Value, contentFor(r, page.Value)
		if page.Next != nil && !insideText.MatchString(page.Next.Path) {
			first.Content = nil
		}
		return first, page, whole
	}
	blocks, repeated := splitContent(r.Content, r.Value)
	additions := array(blocks)
	if _, notice := Cut(additions, limit); notice == "" {
		page, _ = ReadPage(whole, tool.Part{ID: id}, limit)
		first.Value, first.Content = page.Value, contentBeside(page.Value, repeated, additions)
		return first, page, whole
	}
	whole, _ = json.Marshal(envelope{r.Value, additions}, tool.ResultOptions)
	page, _ = ReadPage(whole, tool.Part{ID: id}, limit)
	shown := envelope{jsontext.Value("{}"), jsontext.Value("[]")}
	_ = json.Unmarshal(page.Value, &shown, tool.ResultOptions) // a page of an object is an object
	if page.Next != nil && !insideText.MatchString(strings.TrimPrefix(page.Next.Path, "/content")) && len(shown.Content) > len("[]") {
		shown.Content = array([]jsontext.Value{textBlock(string(shown.Content))})
	}
	first.Value, first.Content = shown.Structured, contentBeside(shown.Structured, repeated, shown.Content)
	return first, page, whole
}

// contentFor returns the content of a result with no structured value, once its Value
// has been cut to value. Such a Value is the array of its blocks, or the text of its only one.
func contentFor(r tool.Result, value jsontext.Value) jsontext.Value {
	switch {
	case bytes.Equal(r.Value, value):
		return r.Content
	case len(r.Content) > 0 && bytes.Equal(r.Content, r.Value):
		return value
	default:
		return nil // the front doors make it from Value
	}
}

// contentBeside returns the content to go with a structured value.
func contentBeside(value jsontext.Value, repeat bool, additions jsontext.Value) jsontext.Value {
	if !repeat {
		return additions
	}
	text := string(value)
	if inner := onlyMember(value); inner.Kind() == '"' {
		text = unquote(inner)
	}
	return array(append([]jsontext.Value{textBlock(text)}, items(additions)...))
}

func textBlock(text string) jsontext.Value {
	return fmt.Appendf(nil, `{"type":"text","text":%s}`, []byte(quote(text)))
}
