package tool

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// CutMark stands where text was left out, so that nobody takes the rest for the whole.
const CutMark = "…[cut]"

// BothEnds returns text in at most size bytes. What goes is the middle, since a
// long error names its subject first and its cause last.
func BothEnds(text string, size int) string {
	const gap = CutMark + "…"
	if len(text) <= size {
		return text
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
	return text[:head] + gap + text[tail:]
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
