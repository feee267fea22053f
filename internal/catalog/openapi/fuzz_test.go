package openapi

import (
	"net/url"
	"testing"

	"toolproxy/internal/route"
)

// FuzzImport imports a document in which every other file is part.
func FuzzImport(f *testing.F) {
	f.Add(swaggerDocument, "")
	f.Add(splitDocument["api.yaml"], splitDocument["paths/index.yaml"])
	f.Add(referringTo("pet.yaml"), splitDocument["my schemas/pet.yaml"])
	f.Add(`{swagger: "2.0", paths: {"/a/{id}": {post: {parameters: [$ref: "p.json#/file", {name: id, in: path}]}}}}`,
		`{"file": {"name": "f", "in": "formData", "type": "file"}}`)
	f.Add(`{openapi: 3.1.0, paths: {`+post("multipart/form-data", `{allOf: [$ref: a.yaml], required: [f]}`)+`}}`,
		`{properties: {f: {type: array, items: {type: string, format: binary}}, n: {oneOf: [{type: integer, nullable: true}]}}}`)
	f.Fuzz(func(t *testing.T, text, part string) {
		location := &url.URL{Scheme: "text", Path: "/api.yaml"}
		document, err := load([]byte(text), route.Reserved{}, newFiles(location, func(*url.URL) ([]byte, *url.URL, error) {
			return []byte(part), location, nil
		}))
		if err != nil {
			return
		}
		for _, op := range document.Operations {
			compile(t, op)
			_, _ = build(op, []byte(`{"id":1,"f":{"name":"a","text":"b"},"body":[1]}`)) // it may refuse, but not panic
		}
		for _, skipped := range document.Skipped {
			if skipped.Reason == "" {
				t.Fatalf("%s was skipped with no reason", skipped.Operation)
			}
		}
	})
}
