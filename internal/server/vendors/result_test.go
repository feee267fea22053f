package vendors

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

const (
	onePixel   = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	imageBlock = `{"type":"image","mimeType":"image/png","data":"` + onePixel + `"}`
	notShown   = "[The tool returned image/png (70 bytes), which cannot be shown here.]"
)

func fromMCP(content, structured string) tool.Outcome {
	o := succeeded(content)
	o.Content = o.Result
	if structured != "" {
		o.Result, o.Structured = jsontext.Value(structured), true
	}
	return o
}

// resultIn returns the message that answers one call with o.
func resultIn(t *testing.T, format string, o tool.Outcome) object {
	f := lookup(t, format)
	calls, _ := f.Calls([]byte(spellings[format][0]))
	return parse(f.Messages(calls, []tool.Outcome{o})[0])
}

// plainText returns an outcome as a vendor gets it that takes no images.
func plainText(o tool.Outcome) string { return joinText(new(images).partsOf(o)) }

func TestText(t *testing.T) {
	remarked := succeeded(`[1]`)
	remarked.Notice, remarked.Headers = "It was cut.", map[string]string{"Link": "<next>"}
	for _, c := range []struct {
		outcome tool.Outcome
		want    string
	}{
		{succeeded(bigArguments), bigArguments},
		{succeeded(`"a\nb"`), "a\nb"},
		{succeeded(`null`), "The call succeeded and returned no content."},
		{fromMCP(`[{"type":"text","text":" "}]`, ""), "The call succeeded and returned no content."},
		{remarked, "[1]\n\n[header Link: <next>]\n[It was cut.]"},
		{succeeded(imageBlock), notShown},
		{succeeded(`{"type":"image","mimeType":"image/png","url":"u"}`), `{"type":"image","mimeType":"image/png","url":"u"}`},
		{fromMCP(`[{"type":"text","text":"a"},`+imageBlock+`,{"type":"resource_link","uri":"u"}]`, ""), "a\n\n" + notShown + "\n\n" + `{"type":"resource_link","uri":"u"}`},
		{fromMCP(`[{"type":"text","text":"{\n  \"n\": 1\n}"}]`, `{"n":1}`), `{"n":1}`},
		{fromMCP(`[{"type":"text","text":"Only 1 of 3 were saved"},{"type":"resource_link","uri":"u"}]`, `{"saved":1}`),
			`{"saved":1}` + "\n\nOnly 1 of 3 were saved\n\n" + `{"type":"resource_link","uri":"u"}`},
		{tool.Outcome{Status: tool.Pending, Message: "It is still running."}, "It is still running."},
		{fromMCP(`[`+imageBlock+`]`, `{"content":[`+imageBlock+`]}`), `{"content":[{"type":"image","mimeType":"image/png"}]}` + "\n\n" + notShown},
		{fromMCP(`[{"type":"resource","resource":{"uri":"u","blob":"AAAA"}}]`, ""),
			`{"type":"resource","resource":{"uri":"u"}}` + "\n\n[The tool returned binary data (3 bytes), which cannot be shown here.]"},
	} {
		if got := plainText(c.outcome); got != c.want {
			t.Errorf("got  %q\nwant %q", got, c.want)
		}
	}
}

func TestImagesBecomeTheVendorsBlocks(t *testing.T) {
	mislabelled := strings.Replace(imageBlock, "image/png", "image/jpg", 1)
	o := fromMCP(`[{"type":"text","text":""},{"type":"text","text":"a"},`+mislabelled+`]`, "")
	wantJSON(t, resultIn(t, "anthropic", o).first("content").Get("content").JSON(),
		`[{"type":"text","text":"a"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"`+onePixel+`"}}]`)
	wantJSON(t, resultIn(t, "openai-responses", o).Get("output").JSON(),
		`[{"type":"input_text","text":"a"},{"type":"input_image","image_url":"data:image/png;base64,`+onePixel+`"}]`)
	wantJSON(t, resultIn(t, "gemini", o).first("parts").Get("functionResponse").JSON(),
		`{"id":"a","name":"t","response":{"output":"a\n\n[image/png, attached]"},"parts":[{"inlineData":{"mimeType":"image/png","data":"`+onePixel+`"}}]}`)
	if got := resultIn(t, "openai", o).text("content"); strings.Contains(got, onePixel) || !strings.Contains(got, "cannot be shown") {
		t.Errorf("got %q", got)
	}
}

func TestEveryFormatShowsWhatAFailureHoldsBeyondItsMessage(t *testing.T) {
	f := &tool.Failure{
		Type: tool.InvalidRequest, Detail: "No luck", Structured: `{"next":"ask_alice"}`,
		Content: `[{"type":"text","text":"No luck"},{"type":"resource","resource":{"uri":"u","text":"see_line_7"}},` + imageBlock + `]`,
	}
	result.CutFailure(f, 1000)
	o := tool.Failed(f)
	o.Explain()
	for format, images := range map[string]int{"openai": 0, "openai-responses": 1, "anthropic": 1, "gemini": 1} {
		got := string(resultIn(t, format, o).JSON())
		if !strings.Contains(got, "ask_alice") || !strings.Contains(got, "see_line_7") || strings.Count(got, onePixel) != images {
			t.Errorf("%s: got %s", format, got)
		}
	}
	if content := resultIn(t, "anthropic", o).first("content").text("content"); content == "" {
		t.Error("Anthropic takes only text in an error")
	}
}

func TestMediaThatAVendorWouldRefuseIsOnlyNamed(t *testing.T) {
	for name, block := range map[string]string{
		"svg":        `{"type":"image","mimeType":"image/svg+xml","data":"PHN2Zy8+"}`,
		"audio":      `{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="}`,
		"not base64": `{"type":"image","mimeType":"image/png","data":"not base64"}`,
		"too large":  `{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("AAAA", 1<<20+1<<19) + `"}`,
	} {
		got := resultIn(t, "anthropic", fromMCP(`[`+block+`]`, "")).first("content").text("content")
		if !strings.HasSuffix(got, "cannot be shown here.]") || len(got) > 100 {
			t.Errorf("%s: got %.200q", name, got)
		}
	}
}

func TestDataThatOnlyLooksLikeMediaIsKept(t *testing.T) {
	for _, value := range []string{
		`{"attachments":[{"type":"image","mimeType":"image/png","data":"https://example.com/a.png"}]}`,
		`{"uri":"notes/7","blob":"Call Ann at noon."}`,
	} {
		if got := plainText(succeeded(value)); got != value {
			t.Errorf("%s became %s", value, got)
		}
	}
}

func TestGeminiGetsTextWhereJSONWouldNotSurvive(t *testing.T) {
	for result, asText := range map[string]bool{
		`{"n":9007199254740991,"x":[1.5,null]}`: false,
		`7`:                                     false,
		bigArguments:                            true,
		`[-1e999]`:                              true,
		`{"schema":{"$ref":"#/a"}}`:             true,
		strings.Repeat("[", 40) + strings.Repeat("]", 40): true,
	} {
		want := jsontext.Value(result)
		if asText {
			want = quote(result).JSON()
		}
		got := resultIn(t, "gemini", succeeded(result)).first("parts").child("functionResponse").child("response").Get("output").JSON()
		if string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMCPContent(t *testing.T) {
	const own = `{"type":"text","text":"a","_meta":` + bigArguments + `},{"type":"new","x":1}`
	noticed := fromMCP(`[`+own+`]`, "")
	noticed.Notice = "It is old."
	for want, o := range map[string]tool.Outcome{
		own + `,{"type":"text","text":"[It is old.]"}`: noticed,
		imageBlock:                           succeeded(imageBlock),
		`{"type":"text","text":"[1]"}`:       succeeded(`[1]`),
		`{"type":"text","text":"{\"n\":1}"}`: fromMCP(`[]`, `{"n":1}`),
		``:                                   fromMCP(`[]`, ""),
		`{"type":"text","text":"t failed."}`: {Status: tool.Error, Message: "t failed."},
	} {
		wantJSON(t, array(MCPContent(o)...), "["+want+"]")
	}
}
