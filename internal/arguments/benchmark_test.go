package arguments_test

import (
	"testing"

	"toolproxy/internal/arguments"
)

// BenchmarkCall is the work of one call: Parse, Validate, UnknownFields and Hash.
func BenchmarkCall(b *testing.B) {
	const valid = `{"zip":"SW1A 1AA","limit":20,"tags":["tea","cake"]}`
	for _, tt := range []struct{ name, schema, raw string }{
		{"any object", `{}`, valid},
		{"valid", searchSchema, valid},
		{"valid, with a $ref", `{"$ref":"#/$defs/search","$defs":{"search":` + searchSchema + `}}`, valid},
		{"mended", searchSchema, `{"limit":"20","tags":"[\"a\"]","zip":"02134","page":null}`},
	} {
		b.Run(tt.name, func(b *testing.B) {
			s, raw := compile(b, tt.schema), []byte(tt.raw)
			b.ReportAllocs()
			for b.Loop() {
				a, _, err := arguments.Parse(raw, s, maxDepth)
				if err != nil || s.Validate(a) != nil || s.UnknownFields(a, true) != "" {
					b.Fatal("refused")
				}
				a.Hash("search", nil)
			}
		})
	}
}
