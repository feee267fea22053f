package catalog

import (
	"context"
	"errors"
	"strings"
	"testing"

	"toolproxy/internal/config"
)

func FuzzParse(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(strings.ReplaceAll(e.text, "${", "$${"))
	}
	f.Add("x-a: &a {path: '/{b}', fixed_arguments: {b: [1, .5, !!int '${N:-2}']}}\n" + withTool("<<: *a, input_schema: {allOf: [{required: [b]}]}"))
	f.Add(`{"limits": {"max_queue": 1e3}, "local_tools": {"\ud83d\ude00": {"repair": "off"}}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		// The input must not be able to read a file or reach a server.
		if strings.Contains(strings.ReplaceAll(text, "\x00", ""), "file") || strings.Contains(text, "openapi") {
			t.Skip()
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		c, err := Parse(ctx, []byte(text), dir)
		if err != nil {
			mistakes, _ := errors.AsType[config.Mistakes](err)
			if len(mistakes) == 0 || mistakes[0].Line < 1 {
				t.Fatalf("no mistake with a line: %#v", err)
			}
			return
		}
		for _, got := range toolsOf(c) {
			switch {
			case config.FitName(got.Name) != got.Name, got.Effect == "", got.Route == nil, got.Timeout <= 0, got.Deadline <= 0, got.Retry.MaxAttempts < 1:
				t.Fatalf("an unusable tool: %+v", got)
			case !got.InputSchema.IsValid(), got.FixedArguments != nil && !got.FixedArguments.JSON().IsValid(), got.DefaultArguments != nil && !got.DefaultArguments.JSON().IsValid():
				t.Fatalf("invalid JSON: %s %s %s", got.InputSchema, got.FixedArguments.JSON(), got.DefaultArguments.JSON())
			}
		}
	})
}
