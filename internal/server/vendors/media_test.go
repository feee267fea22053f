package vendors

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "toolproxy/internal/testutil/seeded"
	"toolproxy/internal/tool"
)

func encodeImage(format string, width, height int) []byte {
	var out bytes.Buffer
	switch picture := image.NewGray(image.Rect(0, 0, width, height)); format {
	case "png":
		png.Encode(&out, picture)
	case "jpeg":
		jpeg.Encode(&out, picture, nil)
	case "gif":
		gif.Encode(&out, picture, nil)
	default: // one pixel, as Go has no encoder
		out.WriteString("RIFF\x1a\x00\x00\x00WEBPVP8L\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00")
	}
	return out.Bytes()
}

func imageOf(label string, data []byte) string {
	return fmt.Sprintf(`{"type":"image","mimeType":%q,"data":%q}`, label, base64.StdEncoding.EncodeToString(data))
}

// An image is passed on exactly when the vendor could decode it and would take it.
func TestNoImageBreaksAVendorsRequest(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		format := rapid.SampledFrom([]string{"png", "jpeg", "gif", "webp"}).Draw(r, "format")
		size := rapid.SampledFrom([][2]int{{1, 1}, {30, 20}, {2000, 1}, {1, 8001}, {9000, 2}}).Draw(r, "size")
		data := encodeImage(format, size[0], size[1])
		isCut := rapid.Bool().Draw(r, "cut")
		if isCut {
			data = data[:rapid.IntRange(1, len(data)-1).Draw(r, "end")]
		}
		label := rapid.SampledFrom([]string{"image/png", "image/jpg", "IMAGE/WEBP; x", "text/html"}).Draw(r, "label")
		for vendor, takes := range map[string]bool{
			"anthropic": max(size[0], size[1]) <= 8000 || format == "webp", "openai-responses": true, "gemini": format != "gif", "openai": false,
		} {
			message := string(resultIn(t, vendor, fromMCP(`[`+imageOf(label, data)+`]`, "")).JSON())
			passed := strings.Contains(message, "image/"+format) && strings.Contains(message, base64.StdEncoding.EncodeToString(data)+`"`)
			if passed != (takes && !isCut) || passed == strings.Contains(message, "cannot be shown") {
				r.Fatalf("%s got %.300s", vendor, message)
			}
		}
	})
}

func TestATallImageSaysWhyItIsLeftOut(t *testing.T) {
	got := resultIn(t, "anthropic", succeeded(imageOf("image/png", encodeImage("png", 128, 9000)))).first("content").text("content")
	if !strings.HasSuffix(got, "it is 128 by 9000 pixels, and a side may have 2000.]") {
		t.Errorf("got %.200q", got)
	}
}

func TestAnthropicGetsNoSideOver2000Pixels(t *testing.T) {
	for format, want := range map[string]string{"png": "png", "gif": "png", "jpeg": "jpeg"} {
		blocks := resultIn(t, "anthropic", succeeded(imageOf("image/png", encodeImage(format, 2880, 36)))).first("content").list("content")
		source := blocks[0].child("source")
		picture, got, err := image.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(source.text("data"))))
		if err != nil || got != want || source.text("media_type") != "image/"+want || picture.Bounds().Max != image.Pt(2000, 25) {
			t.Fatalf("%s: got a %s, %v", format, got, err)
		}
		if remark := blocks[1].text("text"); !strings.Contains(remark, "from 2880 by 36 pixels to 2000 by 25") {
			t.Errorf("%s: the remark is %q", format, remark)
		}
	}
}

func TestAnOlderGeminiGetsImagesInAMessageOfTheirOwn(t *testing.T) {
	f := lookup(t, "gemini")
	for model, isOlder := range map[string]bool{"gemini-2.5-flash": true, "models/gemini-1.5-pro": true, "gemini-3-pro-preview": false, "gemini-10": false} {
		calls, _ := f.Calls([]byte(`{"modelVersion":"` + model + `","candidates":[{"content":{"parts":[{"functionCall":{"name":"t"}}]}}]}`))
		messages := f.Messages(calls, []tool.Outcome{succeeded(imageBlock)})
		if strings.Contains(string(messages[0]), onePixel) == isOlder || parse(messages[0]).Get("parts").Len() != 1 {
			t.Errorf("%s: got %s", model, messages)
		}
		if isOlder {
			wantJSON(t, messages[1], `{"role":"user","parts":[{"text":"Attached to the result of t:"},{"inlineData":{"mimeType":"image/png","data":"`+onePixel+`"}}]}`)
		}
	}
}

func TestTheImagesOfOneReplyAreBounded(t *testing.T) {
	f := lookup(t, "anthropic")
	calls, _ := f.Calls([]byte(`[` + strings.Repeat(`{"type":"tool_use","name":"t"},`, 29) + `{"type":"tool_use","name":"t"}]`))
	message := string(f.Messages(calls, slices.Repeat([]tool.Outcome{succeeded(imageBlock)}, 30))[0])
	if passed, named := strings.Count(message, onePixel), strings.Count(message, notShown); passed != 20 || named != 10 {
		t.Errorf("%d passed, and %d were named", passed, named)
	}
}
