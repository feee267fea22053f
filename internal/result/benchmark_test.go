package result_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

func records(size int) string {
	const record = `{"id":#,"title":"A title of ordinary length","url":"https://example.com/a/#","score":0.5,"tags":["a"]}`
	return "[" + series(size/len(record), record) + "]"
}

func BenchmarkReply(b *testing.B) {
	for _, size := range []int{1 << 10, 1 << 20} {
		body := []byte(records(size))
		for _, step := range []struct {
			name string
			run  func()
		}{
			{"DecodeBody", func() { valueOf(body, jsonType) }},
			{"ReadPage", func() { result.ReadPage(body, tool.Part{Offset: 5}, 100000) }},
			{"Count", func() { result.Count(body) }},
		} {
			b.Run(fmt.Sprintf("%s/%dKiB", step.name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(body)))
				b.ReportAllocs()
				for b.Loop() {
					step.run()
				}
			})
		}
	}
}

// BenchmarkCut shows that time follows size: each shape's MB/s holds from 1 to 16 MiB.
func BenchmarkCut(b *testing.B) {
	for _, shape := range []struct {
		name  string
		build func(size int) string
	}{
		{"records", records},
		{"text", prose},
		{"numbers", func(size int) string { return "[" + strings.Repeat("0,", size/2) + "0]" }},
		{"keys", func(size int) string { return "{" + series(size/20, `"k#":"v#"`) + "}" }},
		{"deep", func(size int) string { return strings.Repeat(`{"a":`, 120) + records(size) + strings.Repeat("}", 120) }},
	} {
		for _, size := range []int{1 << 20, 4 << 20, 16 << 20} {
			b.Run(fmt.Sprintf("%s/%dMiB", shape.name, size>>20), func(b *testing.B) {
				value := jsontext.Value(shape.build(size))
				b.SetBytes(int64(len(value)))
				b.ReportAllocs()
				for b.Loop() {
					result.Cut(value, 100000)
				}
			})
		}
	}
}
