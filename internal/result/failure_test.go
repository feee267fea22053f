package result_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"toolproxy/internal/result"
	_ "toolproxy/internal/testutil/seeded"
	"toolproxy/internal/tool"
)

func TestTheBodyOfAToolsError(t *testing.T) {
	const no = `{"type":"text","text":"No"}`
	for _, c := range []struct{ content, structured, want string }{
		{`[]`, "", ""},
		{`[` + no + `]`, "", `"No"`},
		{`[` + no + `,{"type":"text","text":"\u001b[2mway"}]`, "", `"No\nway"`},
		{`[{"type":"text","text":"{\"id\": 7}"}]`, "", `{"id":7}`},
		{`[` + no + `]`, `{"id":7}`, `{"id":7}`},
		{`[{"type":"text","text":"More"}]`, `{"id":7}`, `{"content":[{"type":"text","text":"More"}],"structuredContent":{"id":7}}`},
		{`[{"type":"image","mimeType":"image/png","data":"AAAA"},{"type":"resource_link","uri":"u"}]`, "",
			`{"content":[{"type":"image","mimeType":"image/png"},{"type":"resource_link","uri":"u"}]}`},
	} {
		f := &tool.Failure{Detail: "No", Content: c.content, Structured: c.structured}
		if result.CutFailure(f, 1000); f.Body != c.want || f.Content != c.content || f.Structured != c.structured || f.Notice != "" {
			t.Errorf("%s %s: got %+v", c.content, c.structured, f)
		}
	}
}

func TestALongFailureKeepsEveryBlockAndBothEnds(t *testing.T) {
	type block struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	rapid.Check(t, func(t *rapid.T) {
		var blocks, kept []block
		for range rapid.IntRange(1, 4).Draw(t, "blocks") {
			filler := strings.Repeat(rapid.StringN(1, 9, -1).Draw(t, "filler"), rapid.IntRange(0, 2000).Draw(t, "times"))
			blocks = append(blocks, block{"text", "FIRST " + filler + " LAST"})
		}
		content, _ := json.Marshal(blocks)
		limit := rapid.IntRange(1500, 9000).Draw(t, "limit")
		f := &tool.Failure{Content: string(content)}
		result.CutFailure(f, limit)
		if len(f.Body) > limit || !jsontext.Value(f.Body).IsValid() || !strings.HasPrefix(f.Body, `"FIRST`) || !strings.HasSuffix(f.Body, `LAST"`) {
			t.Fatalf("the body has %d bytes: %s", len(f.Body), f.Body)
		}
		if err := json.Unmarshal([]byte(f.Content), &kept); err != nil || len(f.Content) > limit || len(kept) != len(blocks) {
			t.Fatalf("the content has %d bytes and %d blocks: %v", len(f.Content), len(kept), err)
		}
		for i, b := range kept {
			if !strings.HasPrefix(b.Text, "FIRST") || !strings.HasSuffix(b.Text, "LAST") || b != blocks[i] && !strings.Contains(b.Text, tool.CutMark) {
				t.Fatalf("block %d is %q", i, b.Text)
			}
		}
	})
}
