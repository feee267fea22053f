package classify

import (
	"strings"
	"unicode"

	"toolproxy/internal/tool"
)

// maxDetail is the size of the longest Detail, in bytes.
const maxDetail = 2000

// Detail makes untrusted text fit to quote: valid UTF-8, with nothing that could
// hide text or drive a terminal, and only the two ends if it is long. Quotes,
// spaces, tabs and line breaks stay, since a model may have to match them.
func Detail(text string) string {
	text = tool.WithoutColours(tool.BothEnds(text, 32*maxDetail)) // the first cut only bounds the work
	var kept strings.Builder
	for i, r := range text {
		switch {
		case r == '\n', r == '\t', r == '\r' && strings.HasPrefix(text[i:], "\r\n"):
		case r == '\u200c', r == '\u200d': // these join the letters of some scripts, and emoji
		case unicode.Is(unicode.Cf, r): // invisible: direction overrides, tags
			continue
		case unicode.IsControl(r), unicode.In(r, unicode.Zl, unicode.Zp):
			r = ' '
		}
		kept.WriteRune(r)
	}
	return tool.BothEnds(trimmed(kept.String()), maxDetail)
}

// trimmed keeps the spaces around several lines, which may be source code.
func trimmed(text string) string {
	if line := strings.TrimSpace(text); !strings.Contains(line, "\n") {
		return line
	}
	return strings.Trim(text, "\r\n")
}

// OneLine is Detail for a place that has only one line, such as a terminal's list.
func OneLine(text string) string { return strings.Join(strings.Fields(Detail(text)), " ") }
