package openapi

import (
	"mime"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
)

var (
	jsonLines = regexp.MustCompile(`ndjson|ldjson|json-?l|stream\+json`)
	textTypes = regexp.MustCompile(`^text/|[/+-](xml|yaml|yml|toml|csv|graphql|sql|javascript|jwt|sparql-\w+|n-triples|json-seq)$`)
	// opaqueTypes are not JSON, even where a document describes their fields.
	opaqueTypes = regexp.MustCompile(`^(image|audio|video)/|octet-stream|proto|grpc|cbor|msgpack|bson|avro|zip|pdf`)
)

// mediaType returns the name without its parameters, or "" if it is malformed.
func mediaType(name string) string {
	bare, _, _ := mime.ParseMediaType(name)
	return bare
}

// contentType returns the name as a header may hold it, or "" for a wildcard.
func contentType(name string) string {
	bare, parameters, _ := mime.ParseMediaType(name)
	if strings.Contains(bare, "*") || !strings.Contains(bare, "/") {
		return ""
	}
	delete(parameters, "boundary")
	return mime.FormatMediaType(bare, parameters)
}

func encodingOf(name string) route.Encoding {
	switch bare := mediaType(name); {
	case jsonLines.MatchString(bare) && !strings.HasSuffix(bare, "+json"), textTypes.MatchString(bare) && !strings.HasSuffix(bare, "json"):
		return route.TextBody
	case strings.Contains(bare, "json"), bare == "*/*", bare == "application/*":
		return route.JSONBody
	case bare == "application/x-www-form-urlencoded":
		return route.FormBody
	case strings.HasPrefix(bare, "multipart/"):
		return route.MultipartBody
	}
	return route.BinaryBody
}

// rank is lowest for the media type that suits a model best.
func rank(name string) int {
	switch bare, encoding := mediaType(name), encodingOf(name); {
	case bare == "application/json":
		return 0
	case strings.HasSuffix(bare, "json") && encoding == route.JSONBody, bare == "*/*", bare == "application/*":
		return 1
	case encoding == route.FormBody:
		return 2
	case strings.HasPrefix(bare, "text/"):
		return 3
	default:
		return 4 + slices.Index([]route.Encoding{route.JSONBody, route.MultipartBody, route.TextBody, route.BinaryBody}, encoding)
	}
}

// isFile reports whether a converted schema stands for a file's bytes.
func isFile(s *jsontree.Value) bool {
	if s.Get("format").Scalar() == "binary" && !s.Has("items") || s.Get("format").Scalar() == "file" {
		return true
	}
	return s.Has("contentMediaType") && !s.Has("contentEncoding") && !s.Has("properties") && encodingOf(s.Get("contentMediaType").Text) != route.JSONBody
}

// asFiles returns the schema of a field that holds a file or several, or nil for any other.
func asFiles(s *jsontree.Value) (files *jsontree.Value) {
	if isFile(s) {
		return fileSchema(s.Get("description").Scalar())
	}
	if s.Has("items") {
		if files = asFiles(s.Get("items")); files != nil {
			return jsontree.NewObject(s.Members()...).Set("items", files).Set("examples", nil).Set("default", nil)
		}
	}
	for _, choice := range s.Get("anyOf").Items() {
		if files = asFiles(choice); files != nil {
			return withDescription(files, s.Get("description").Scalar())
		}
	}
	return nil
}

func fileSchema(description string) *jsontree.Value {
	s, _ := jsontree.Parse(route.FileSchema) // it is valid
	return withDescription(s, description)
}

// withDescription puts text before the description that s has.
func withDescription(s *jsontree.Value, text string) *jsontree.Value {
	return s.Set("description", prose(strings.TrimSpace(text+"\n"+s.Get("description").Scalar())))
}

// either takes what a or b takes. It moves a's description outside.
func either(a, b *jsontree.Value) *jsontree.Value {
	description := a.Get("description")
	return jsontree.NewObject().Set("description", description).Set("anyOf", jsontree.NewArray(a.Set("description", nil), b))
}
