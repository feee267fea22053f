package vendors

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

// part is a piece of a result: text, or else media in base64.
type part struct {
	text           string
	mimeType, data string
}

func (p part) isText() bool { return p.data == "" }

// remarks returns what a model should read after a result: the headers that the
// tool passes on, and the notice.
func remarks(o tool.Outcome) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(o.Headers)) {
		lines = append(lines, "[header "+name+": "+o.Headers[name]+"]")
	}
	if o.Notice != "" {
		lines = append(lines, "["+o.Notice+"]")
	}
	return strings.Join(lines, "\n")
}

// partsOf returns an outcome as text and as images that the vendor accepts.
func (accepted *images) partsOf(o tool.Outcome) (parts []part) {
	for _, p := range allParts(o) {
		parts = append(parts, accepted.admit(p)...)
	}
	return parts
}

// allParts returns what a model reads: a failure's message and what its body adds,
// or the result and its remarks.
func allParts(o tool.Outcome) []part {
	if o.Status != tool.OK {
		return append(withText([]part{{text: o.Message}}, o.BeyondMessage()), imagesIn(blockParts(o.Content))...)
	}
	return withText(orNoContent(resultParts(o)), remarks(o))
}

func withText(parts []part, text string) []part {
	if text == "" {
		return parts
	}
	return append(parts, part{text: text})
}

func imagesIn(parts []part) []part { return slices.DeleteFunc(slices.Clone(parts), part.isText) }

// orNoContent drops blank text, which vendors refuse and models misread.
func orNoContent(parts []part) []part {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.isText() && strings.TrimSpace(p.text) == "" })
	if len(parts) == 0 {
		return []part{{text: "The call succeeded and returned no content."}}
	}
	return parts
}

func resultParts(o tool.Outcome) []part {
	switch {
	case len(o.Content) == 0:
		return valueParts(o.Result)
	case !o.Structured:
		return blockParts(o.Content)
	}
	// An image may be in the structured value, in a block or in both.
	parts := valueParts(o.Result)
	for _, p := range blockParts(result.Additions(o.Content, o.Result)) {
		if p.isText() || !slices.Contains(parts, p) {
			parts = append(parts, p)
		}
	}
	return parts
}

// blockParts reads an array of MCP content blocks.
func blockParts(content jsontext.Value) (parts []part) {
	blocks := parse(content)
	if blocks.Value == nil {
		return valueParts(content)
	}
	for _, block := range blocks.elements() {
		switch block.text("type") {
		case "text":
			parts = append(parts, part{text: block.text("text")})
		case "image", "audio":
			parts = append(parts, part{mimeType: block.text("mimeType"), data: block.text("data")})
		default:
			parts = append(parts, valueParts(block.JSON())...)
		}
	}
	return parts
}

func valueParts(v jsontext.Value) []part {
	switch {
	case v.Kind() == 0 || v.Kind() == 'n':
		return nil
	case v.Kind() == '"':
		return []part{{text: parse(v).Scalar()}}
	case !bytes.Contains(v, []byte(`"mimeType"`)) && !bytes.Contains(v, []byte(`"blob"`)):
		return []part{{text: string(v)}}
	}
	rest := parse(v)
	switch media := liftMedia(rest.Value); {
	case len(media) == 0:
		return []part{{text: string(v)}}
	case rest.hasType("image", "audio") && rest.Len() == 2:
		return media // its type and mimeType are all that is left
	default:
		return append([]part{{text: string(rest.JSON())}}, media...)
	}
}

// labelledImages returns a result's images for a place outside the result.
func (a answer) labelledImages() []part {
	pictures := imagesIn(a.parts)
	if len(pictures) == 0 {
		return nil
	}
	return slices.Insert(pictures, 0, part{text: "Attached to the result of " + strings.TrimSpace(a.Tool+" "+a.ID) + ":"})
}

func joinText(parts []part) string {
	return strings.Join(convert(parts, func(p part) string {
		if p.isText() {
			return p.text
		}
		return "[" + p.mimeType + ", attached]"
	}), "\n\n")
}

// textOrBlocks returns a result as one string, or as blocks if it has an image.
func textOrBlocks(parts []part, block func(part) *jsontree.Value) *jsontree.Value {
	if len(imagesIn(parts)) > 0 {
		return arrayOf(parts, block)
	}
	return quote(joinText(parts))
}
