package openapi

import (
	"cmp"
	"strings"

	"toolproxy/internal/jsontree"
)

// promisesJSON reports whether the document gives a success as JSON, and never as HTML.
func (e endpoint) promisesJSON(root *jsontree.Value) bool {
	types := cmp.Or(e.operation.Get("produces"), root.Get("produces")).Strings() // Swagger 2
	for _, response := range e.operation.Get("responses").Members() {
		// Another file is not worth reading for this.
		if pointer, isLocal := strings.CutPrefix(response.Value.Get("$ref").Scalar(), "#"); isLocal {
			response.Value = root.At(pointer)
		}
		if strings.HasPrefix(response.Name, "2") || response.Name == "default" {
			types = append(types, response.Value.Get("content").Names()...)
		}
	}
	all := strings.ToLower(strings.Join(types, " "))
	return strings.Contains(all, "json") && !strings.Contains(all, "html")
}
