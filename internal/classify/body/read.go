// Package body finds the error fields in a reply's body, whatever its format.
// It goes by the content, since error replies often have the wrong Content-Type.
package body

import (
	"bytes"
	"slices"
	"strings"

	"toolproxy/internal/tool"
)

const (
	maxSize     = 64 << 10 // no API needs more than this to describe an error
	maxParsed   = 1 << 20  // of a larger body, which is read for its Reason only
	maxDepth    = 10
	maxEntries  = 50  // of each kind in a Report
	maxMessages = 8   // that count as evidence
	maxCode     = 128 // bytes
	maxText     = 800 // bytes of one message that count as evidence
)

// Report is what a body says about a failure.
type Report struct {
	Codes     []string // names for machines, such as "rate_limit_exceeded" or "-32602"
	Messages  []string // sentences for people
	Waits     []Wait
	Status    int  // an HTTP error status that the body gives, or 0
	OnField   bool // some message is about one named argument
	Retryable bool // a flag says that trying again may help
	IsPage    bool // it is an HTML page, of which Reason is all that is worth passing on

	lines   []string // the parts of Reason
	unnamed []string // sentences under names that mean nothing here
}

// Wait is a member such as "retry_after_ms": 250.
type Wait struct{ Name, Value string }

// Reason is the upstream's explanation, for the model. It is untrusted.
func (r *Report) Reason() string { return strings.Join(r.lines, "; ") }

// Read collects the error fields of body. A huge body gives only a Reason, and
// a binary one nothing.
func Read(body []byte) Report {
	start := bytes.TrimSpace(body[:min(len(body), maxSize)])
	if bytes.IndexByte(start, 0) >= 0 {
		return Report{}
	}
	var r Report
	switch root := parseJSON(body[:min(len(body), maxParsed)]); {
	case root != nil && isEmpty(root), string(start) == "null":
		return Report{}
	case root != nil:
		r.readDocument(root)
	case isHTML(start):
		r.IsPage = true
		r.readHTML(start)
	case bytes.HasPrefix(start, []byte("<")):
		r.readXML(start)
	default:
		r.addMessage("", tool.BothEnds(bytes.TrimSpace(body), maxSize))
	}
	if len(r.Messages) == 0 && len(r.unnamed) > 0 {
		r.Messages, r.OnField = r.unnamed, true // their names may be the caller's fields
	}
	if len(r.lines) == 0 && !r.IsPage {
		r.lines = []string{tool.BothEnds(bytes.TrimSpace(body), maxSize)}
	}
	if len(body) > maxSize {
		return Report{lines: r.lines, IsPage: r.IsPage}
	}
	return r
}

func (r *Report) addCode(text string) {
	if r.Status == 0 {
		r.Status = httpError([]byte(text))
	}
	if len(text) <= maxCode {
		r.Codes = appendNew(r.Codes, text)
	}
}

// keyFields are the names under which a validator complains of the caller's credential.
var keyFields = []string{"apikey", "authorization"}

func (r *Report) addMessage(field, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	if strings.HasPrefix(field, "header.") || slices.Contains(keyFields, strings.ToLower(strings.ReplaceAll(field, "_", ""))) { // a missing key, in a validator's words
		r.addCode("invalid " + field)
	}
	if len(r.Messages) < maxMessages {
		r.Messages = appendNew(r.Messages, text[:min(len(text), maxText)])
	}
	r.addLine(field, text)
}

// wholeRequest are the names under which validators list errors about no one field.
var wholeRequest = []string{"base", "non_field_errors", "__all__", "general"}

func (r *Report) addLine(field, text string) {
	if field != "" && text != "" {
		r.OnField = r.OnField || !slices.Contains(wholeRequest, field)
		text = field + ": " + text
	}
	r.lines = appendNew(r.lines, text)
}

func (r *Report) addWait(name, text string) {
	if len(r.Waits) < maxEntries {
		r.Waits = append(r.Waits, Wait{name, text})
	}
}

func appendNew(list []string, text string) []string {
	if text == "" || len(list) >= maxEntries || slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}
