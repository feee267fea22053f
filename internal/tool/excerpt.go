package tool

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// CutMark stands where text was left out, so that nobody takes the rest for the whole.
const CutMark = "…[cut]"

const (
	// MaxAddress is the size of the longest URL that a model is given whole. Signed ones are long.
	MaxAddress = 8 << 10
	// maxBody bounds a failure's body, whatever max_result_bytes says.
	maxBody = 1 << 20
)

// BothEnds returns text in at most size bytes. What goes is the middle, since a
// long error names its subject first and its cause last.
func BothEnds[Text string | []byte](text Text, size int) string {
	const gap = CutMark + "…"
	if len(text) <= size {
		return string(text)
	}
	if size < len(gap) {
		return ""
	}
	head := (size - len(gap)) / 2
	tail := len(text) - head
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return string(text[:head]) + gap + string(text[tail:])
}

// BodyOf returns a failure's reply as a JSON value: its own, or else its text as a string.
func BodyOf[Text string | []byte](reply Text) string {
	text := BothEnds(reply, maxBody)
	if text == "" {
		return ""
	}
	value, err := jsontext.AppendFormat(nil, text, jsontext.AllowInvalidUTF8(true))
	if err != nil || !strings.Contains(`{["`, string(value[0])) {
		value, _ = jsontext.AppendQuote(nil, WithoutColours(text)) // bad UTF-8 is replaced, which will do
	}
	return string(value)
}

// terminalCode matches the escape sequences for colours, cursor moves, titles and links.
var terminalCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\([A-Z])`)

// WithoutColours removes a terminal's escape sequences whole.
func WithoutColours(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return terminalCode.ReplaceAllString(text, "")
}
