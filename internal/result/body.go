// Package result shapes what a tool returned into what a model reads: JSON from
// any body, the part that the config selects, and no more than fits.
package result

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html/charset"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// Body is a reply's body with its character encoding undone.
type Body struct {
	// Bytes is text as UTF-8 with no byte order mark, or binary data as it came.
	Bytes  []byte
	IsText bool
	// MediaType is the content type in lower case, without its parameters.
	MediaType string

	validJSON []byte // what Bytes was when it was found to be JSON
}

// DecodeBody decodes text by its byte order mark, its content type, or a page's or
// an XML document's own declaration. The Body may share memory with raw.
func DecodeBody(raw []byte, contentType string) Body {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	// Valid JSON is UTF-8, whatever its label says. Most replies need no other scan than this.
	if isMeantAsJSON(raw, mediaType) && jsontext.Value(raw).IsValid() {
		return Body{Bytes: raw, IsText: true, MediaType: mediaType, validJSON: raw}
	}
	// Plain text is not sniffed, since "BMW" would pass for a bitmap.
	if (mediaType == "" || mediaType == "application/octet-stream") && isBinary(raw, "") {
		mediaType, _, _ = strings.Cut(http.DetectContentType(raw), ";")
	}
	if text := bytes.TrimPrefix(toUTF8(raw, contentType, mediaType), []byte("\uFEFF")); !isBinary(text, mediaType) {
		return Body{Bytes: text, IsText: true, MediaType: mediaType}
	}
	return Body{Bytes: raw, MediaType: mediaType}
}

var xmlDeclaration = regexp.MustCompile(`^<\?xml[^>]{1,80}encoding=["']([\w-]+)`)

func toUTF8(raw []byte, contentType, mediaType string) []byte {
	if match := xmlDeclaration.FindSubmatch(raw); match != nil && !utf8.Valid(raw) && !strings.Contains(strings.ToLower(contentType), "charset") {
		contentType = "text/xml; charset=" + string(match[1])
	}
	encoding, name, declared := charset.DetermineEncoding(raw, contentType)
	if name == "utf-8" && mediaType == "application/octet-stream" {
		return raw // some servers add that charset to every reply, and decoding would spoil binary data
	}
	// The library's guess goes by the first kilobyte, and is only meant for text.
	if !declared && (utf8.Valid(raw) || !isText(mediaType) || isMeantAsJSON(raw, mediaType)) {
		return raw
	}
	text, _ := encoding.NewDecoder().Bytes(raw) // it replaces what it cannot decode
	return text
}

func isText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || strings.Contains(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
}

// isBinary trusts a label that says text, and otherwise looks.
func isBinary(text []byte, mediaType string) bool {
	switch {
	case len(text) == 0, isText(mediaType):
		return false
	case isMedia(mediaType), mediaType == "application/pdf":
		return true
	default:
		return bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text)
	}
}

// Result returns the body as a tool's result.
func (b Body) Result() tool.Result {
	r := tool.Result{Value: b.Value(), MediaType: b.MediaType}
	if !b.IsText {
		r.Binary = b.Bytes
	}
	return r
}

// BodyOf is the way back from a value, for a download: a string gives its text,
// unless the upstream sent it as JSON.
func BodyOf(value jsontext.Value, mediaType string) Body {
	switch {
	case strings.Contains(mediaType, "json") && value.Kind() != '"', mediaType == "application/json":
		return Body{Bytes: value, IsText: true, MediaType: mediaType}
	case value.Kind() == '"':
		return Body{Bytes: []byte(unquote(value)), IsText: true, MediaType: cmp.Or(mediaType, "text/plain")}
	default:
		return Body{Bytes: value, IsText: true, MediaType: "application/json"}
	}
}

// Value returns the body as strictly valid JSON: its own JSON, other text as a
// string, null for none, an image or audio block, or an object that describes
// other binary data.
func (b Body) Value() jsontext.Value {
	switch trimmed := jsontext.Value(bytes.Trim(b.Bytes, " \t\r\n")); {
	case !b.IsText && isMedia(b.MediaType):
		return mediaBlock(b.Bytes, b.MediaType)
	case !b.IsText:
		return fmt.Appendf(nil, `{"type":"binary","mimeType":%s,"bytes":%d,"note":"Binary data is not shown."}`, quote(b.MediaType), len(b.Bytes))
	case len(b.Bytes) == 0:
		return jsontext.Value("null")
	case !isMeantAsJSON(trimmed, b.MediaType):
		return quote(b.Bytes)
	case len(trimmed) == 0:
		return jsontext.Value("null")
	case bytes.Equal(b.Bytes, b.validJSON), trimmed.IsValid():
		return trimmed
	default:
		if strict, ok := makeStrict(trimmed); ok {
			return strict
		}
		return quote(b.Bytes)
	}
}

// makeStrict rewrites JSON that most parsers accept and a strict encoder
// refuses. Broken characters become U+FFFD, and of members with one name the
// last counts, as in JavaScript and Python.
func makeStrict(text []byte) (jsontext.Value, bool) {
	strict, err := jsontext.AppendFormat(nil, text, jsontext.AllowInvalidUTF8(true))
	if !errors.Is(err, jsontext.ErrDuplicateName) {
		return strict, err == nil
	}
	tree, err := jsontree.Options{Lenient: true, MaxValues: 1_000_000}.Parse(text) // about 100 MB
	if err != nil {
		return nil, false
	}
	return tree.JSON(), true
}

// isMeantAsJSON keeps a plain-text 1.10 or true a string.
func isMeantAsJSON(text jsontext.Value, mediaType string) bool {
	kind := text.Kind()
	return kind == '{' || kind == '[' || mediaType == "" || strings.Contains(mediaType, "json")
}

// isMedia leaves out SVG, which models read as text and refuse as an image.
func isMedia(mediaType string) bool {
	return strings.HasPrefix(mediaType, "image/") && mediaType != "image/svg+xml" || strings.HasPrefix(mediaType, "audio/")
}

// mediaBlock returns an image or audio block as MCP spells it.
func mediaBlock(data []byte, mediaType string) jsontext.Value {
	kind, _, _ := strings.Cut(mediaType, "/")
	block := fmt.Appendf(nil, `{"type":"%s","mimeType":%s,"data":"`, kind, quote(mediaType))
	return append(base64.StdEncoding.AppendEncode(block, data), `"}`...)
}

func quote[Text ~string | ~[]byte](text Text) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // bad UTF-8 is replaced, which will do
	return quoted
}
