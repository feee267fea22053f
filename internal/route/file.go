package route

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
)

// FileSchema describes a file argument. The content comes with the call, or
// from a kept result: no argument names a path to read or a URL to fetch.
var FileSchema = jsontext.Value(`{"type":"object","description":"A file: give its name, and one of text, base64 and id.","properties":{` +
	`"name":{"type":"string"},` +
	`"text":{"type":"string","description":"The content, if it is text."},` +
	`"base64":{"type":"string","description":"The content, in base64."},` +
	`"id":{"type":"string","description":"The id of an earlier call whose kept result is the content."},` +
	`"media_type":{"type":"string"}},"additionalProperties":false}`)

// KeptResult returns the body that an earlier call of the same client got.
// The text of its error is meant for the model.
type KeptResult func(id string) (data []byte, mediaType string, err error)

// WithKeptResults returns a route on which a file may be the id of a kept result.
func (r *Route) WithKeptResults(kept KeptResult) *Route {
	if r.Body != MultipartBody && r.Body != BinaryBody && r.Body != TextBody && len(r.FormStyles) == 0 {
		return r // it takes no file, so spare the copy
	}
	bound := *r
	bound.kept = kept
	return &bound
}

type file struct {
	name      string
	mediaType string // "" if the call does not say
	data      []byte
}

// fileFields returns the fields of a file argument, or nil if v has another shape.
func fileFields(v value) map[string]string {
	if v.Kind != jsontree.Object {
		return nil
	}
	given := map[string]string{}
	for _, m := range v.Children() {
		switch known := m.Name == "name" || m.Name == "media_type" || isContent(m.Name); {
		case known && m.Value.Kind == jsontree.String:
			given[m.Name] = text(m.Value)
		case !known || m.Value.Kind != jsontree.Null:
			return nil
		}
	}
	return given
}

func isContent(field string) bool { return field == "text" || field == "base64" || field == "id" }

// looksLikeFile recognises a file in a field that no schema calls one. Objects with
// a name and an id are common, so the id must be a call's.
func looksLikeFile(v value) bool {
	given := fileFields(v)
	return given["name"] != "" && (given["text"] != "" || given["base64"] != "" || strings.HasPrefix(given["id"], "c_"))
}

func (r *Route) readFile(argument string, v value) (file, error) {
	f, err := r.fileOf(v)
	if err != nil {
		return file{}, fmt.Errorf("the argument %q is a file: %w", argument, err)
	}
	return f, nil
}

func (r *Route) fileOf(v value) (f file, err error) {
	given := fileFields(v)
	var present, filled []string // a model may send "" for the fields that it does not use
	for field, content := range given {
		if isContent(field) {
			if present = append(present, field); content != "" {
				filled = append(filled, field)
			}
		}
	}
	switch {
	case len(present) == 0, len(filled) > 1:
		return f, errors.New(`give an object with its "name" and just one of "text", "base64" and "id"`)
	case given["base64"] != "":
		f.data, f.mediaType, err = decodeBase64(given["base64"])
	case given["id"] != "" && r.kept == nil:
		err = errors.New(`no results are kept, so give its "text" or "base64" in place of an "id"`)
	case given["id"] != "":
		f.data, f.mediaType, err = r.kept(given["id"])
	default:
		f.data = []byte(given["text"])
	}
	if err != nil {
		return f, err
	}
	if f.name = given["name"]; strings.ContainsFunc(f.name, unicode.IsControl) || len(f.name) > maxNameBytes {
		return f, fmt.Errorf("its name must be one line of at most %d bytes", maxNameBytes)
	}
	if f.mediaType = wellFormed(cmp.Or(given["media_type"], f.mediaType)); f.mediaType == "" && given["media_type"] != "" {
		return f, errors.New(`its "media_type" must be one such as image/png, or be left out`)
	}
	return f, nil
}

// decodeBase64 takes either alphabet, with or without padding, line breaks and
// the start of a data URL.
func decodeBase64(encoded string) (data []byte, mediaType string, err error) {
	if start, rest, found := strings.Cut(encoded, ";base64,"); found && strings.HasPrefix(start, "data:") {
		mediaType, encoded = strings.TrimPrefix(start, "data:"), rest
	}
	encoded = strings.NewReplacer("-", "+", "_", "/", " ", "", "\n", "", "\r", "").Replace(encoded)
	if data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil {
		return nil, "", errors.New(`its "base64" is not valid base64; give plain content as "text"`)
	}
	return data, mediaType, nil
}

// wellFormed returns a media type that is safe in a header, or "".
func wellFormed(mediaType string) string {
	name, parameters, err := mime.ParseMediaType(mediaType)
	if err != nil || !strings.Contains(name, "/") || strings.Contains(name, "*") {
		return ""
	}
	return mime.FormatMediaType(name, parameters)
}

// contentType picks among the types that the upstream takes, which are listed
// with commas and may have wildcards. An empty list takes any.
func (f file) contentType(offered string) string {
	own := cmp.Or(f.mediaType, mime.TypeByExtension(path.Ext(f.name)), http.DetectContentType(f.data))
	bare, _, _ := strings.Cut(own, ";")
	var first string
	for choice := range strings.SplitSeq(offered, ", ") {
		if matches, _ := path.Match(choice, bare); matches {
			return own
		}
		first = cmp.Or(first, wellFormed(choice))
	}
	return cmp.Or(first, own)
}
