package result

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// CutFailure gives an MCP tool's error its Body, and fits each form of a
// failure's reply into limit bytes. A limit of 0 is no limit.
func CutFailure(f *tool.Failure, limit int) {
	if f.Body == "" && f.Content+f.Structured != "" {
		f.Body = errorBody(f)
	}
	if limit <= 0 {
		return
	}
	if len(f.Body) > limit {
		if f.Body[0] == '"' {
			f.Body = unquote(f.Body)
		}
		f.Body = string(quote(bothEndsQuoted(f.Body, limit)))
	}
	shorter := withShorterTexts(jsontext.Value(f.Content), limit)
	if bytes.Count(shorter, []byte(tool.CutMark)) > strings.Count(f.Content, tool.CutMark) {
		f.Notice += " The error is too long to show whole, so its middle was cut."
	}
	content, contentNotice := Cut(shorter, limit)
	structured, structuredNotice := Cut(jsontext.Value(f.Structured), limit)
	f.Content, f.Structured = string(content), string(structured)
	f.Notice = strings.Join(strings.Fields(f.Notice+" "+contentNotice+" "+structuredNotice), " ")
}

// errorBody returns an MCP tool's error as one value: its text, or its structured
// content, if the other adds nothing; else all of it, without any binary data.
func errorBody(f *tool.Failure) string {
	var texts []string
	var others []jsontext.Value
	blocks, _ := splitContent(jsontext.Value(f.Content), jsontext.Value(f.Structured))
	for _, block := range blocks {
		if text, isText := textOfBlock(block); isText {
			texts = append(texts, tool.WithoutColours(text))
		} else {
			others = append(others, withoutData(block))
		}
	}
	text := strings.Join(texts, "\n")
	switch {
	case others == nil && f.Structured == "":
		return tool.BodyOf(text)
	case others == nil && strings.Contains(f.Detail, strings.TrimSpace(text)):
		return f.Structured
	case text != "":
		others = slices.Insert(others, 0, textBlock(text))
	}
	if f.Structured == "" {
		return fmt.Sprintf(`{"content":%s}`, []byte(array(others)))
	}
	return fmt.Sprintf(`{"content":%s,"structuredContent":%s}`, []byte(array(others)), f.Structured)
}

var blockJSON = jsontree.Options{Lenient: true, MaxValues: 100_000}

// withoutData leaves the base64 out of a block, since no model can read it as text.
func withoutData(block jsontext.Value) jsontext.Value {
	tree, _ := blockJSON.Parse(block)
	switch {
	case tree.Has("mimeType") && tree.Has("data"):
		tree.Delete("data")
	case tree.Get("resource").Has("blob"):
		tree.Get("resource").Delete("blob")
	default:
		return block
	}
	return tree.JSON()
}

// withShorterTexts keeps every block, and shares the room among their texts:
// the short stay whole, and the long keep both ends.
func withShorterTexts(content jsontext.Value, limit int) jsontext.Value {
	if len(content) <= limit {
		return content
	}
	blocks, err := blockJSON.Parse(content)
	if err != nil {
		return content
	}
	var texts []*jsontree.Value
	room := limit - newDocument(content, limit).measure(0).full
	for _, block := range blocks.Items() {
		for _, text := range []*jsontree.Value{block.Get("text"), block.At("/resource/text")} {
			if text.Is(jsontree.String) {
				texts, room = append(texts, text), room+len(text.JSON())
			}
		}
	}
	slices.SortStableFunc(texts, func(a, b *jsontree.Value) int { return len(a.Text) - len(b.Text) })
	for i, text := range texts {
		text.Text = bothEndsQuoted(text.Text, max(room/(len(texts)-i), shortString))
		room -= len(text.JSON())
	}
	return blocks.JSON()
}

// bothEndsQuoted is tool.BothEnds for text that has to fit size as a JSON string.
func bothEndsQuoted(text string, size int) string {
	for room := size; ; {
		kept := tool.BothEnds(text, room)
		quoted := len(quote(kept))
		if quoted <= size || kept == "" {
			return kept
		}
		room = len(kept) * size / quoted
	}
}
