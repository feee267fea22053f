package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolproxy/internal/testutil/redistest"
	"toolproxy/internal/tool"
)

const keptConfig = `
%s
clients:
  ada: {key: key-of-ada}
  bob: {key: key-of-bob}
  eve: {key: key-of-eve, tools: [plain_*]}
upstreams:
  api:
    url: %s
    headers: {X-Api-Key: "${API_KEY}"}
    max_result_bytes: 2000
    tools:
      rows: {path: /rows, keep_results: 15m}
      cached_rows: {path: /rows, keep_results: 15m, cache: {ttl: 1h}}
      brief_rows: {path: /rows, keep_results: 1ms}
      page: {path: /page, keep_results: 15m}
      archive: {path: /archive, keep_results: 15m}
      plain_rows: {path: /rows}
      plain_list: {path: /rows, input_schema: {type: object, properties: {owner: {type: string}, per_page: {type: integer}}}}
      plain_write: {method: POST, path: /rows, effect: write}
`

const (
	keptSecret  = "sk-0123456789abcdef"
	keptArchive = "PK\x03\x04\x00\xff\xfe binary"
)

var keptPage = "<script>alert(1)</script>\n" + strings.Repeat("une ligne accentuée\n", 500)

func startKeptAPI(t *testing.T) *mockAPI {
	return startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			w.Header().Set("Content-Type", "text/html")
			io.WriteString(w, keptPage)
		case "/archive":
			w.Header().Set("Content-Type", "application/zip")
			io.WriteString(w, keptArchive)
		default:
			rows := make([]string, 300)
			for i := range rows {
				rows[i] = fmt.Sprintf(`{"n":%d,"name":"row %d"}`, i, i)
			}
			fmt.Fprintf(w, `{"rows":[%s],"key":%q}`, strings.Join(rows, ","), keptSecret)
		}
	})
}

func startKeeping(t *testing.T, api *mockAPI, top string) *proxy {
	return startProxy(t, fmt.Sprintf(keptConfig, top, api.URL), "API_KEY="+keptSecret).as("key-of-ada")
}

var nextCall = regexp.MustCompile(`call toolproxy_result with (\{[^}]*\})`)

// askAbout calls toolproxy_result.
func (p *proxy) askAbout(arguments string) outcome {
	p.t.Helper()
	return p.invoke(`{"tool":"toolproxy_result","session":"s","arguments":` + arguments + `}`)
}

// followNotices returns a reply and those that its notices lead to, as a model would find them.
func (p *proxy) followNotices(first outcome) []outcome {
	p.t.Helper()
	pages := []outcome{first}
	for next := nextCall.FindStringSubmatch(first.Notice); next != nil && len(pages) < 1000; next = nextCall.FindStringSubmatch(pages[len(pages)-1].Notice) {
		pages = append(pages, p.askAbout(next[1]))
	}
	if last := pages[len(pages)-1]; last.Status != tool.OK || last.Truncated {
		p.t.Fatalf("the last of %d pages: %s", len(pages), last)
	}
	return pages
}

func joinText(t *testing.T, pages []outcome) (whole string) {
	for _, page := range pages {
		var text string
		if err := json.Unmarshal(page.Result, &text); err != nil {
			t.Fatalf("%v: %s", err, page)
		}
		whole += text
	}
	return whole
}

func TestACutResultIsReadWholeOnAnotherReplica(t *testing.T) {
	api, store := startKeptAPI(t), "store: "+redistest.Start(t).URL()
	one, other := startKeeping(t, api, store), startKeeping(t, api, store)
	awaitStore(t, []*proxy{one, other}, 1)

	for _, name := range []string{"rows", "cached_rows", "cached_rows"} {
		first := one.invoke(`{"tool":"` + name + `"}`)
		var numbers []int
		for i, page := range other.followNotices(first) {
			var body struct{ Rows []struct{ N int } }
			into := any(&body.Rows)
			if i == 0 {
				into = &body
			}
			if err := json.Unmarshal(page.Result, into); err != nil || len(page.Result) > 2000 || page.ID != first.ID {
				t.Fatalf("%v: %s", err, page)
			}
			for _, row := range body.Rows {
				numbers = append(numbers, row.N)
			}
		}
		if len(slices.Compact(numbers)) != 300 || !slices.IsSorted(numbers) {
			t.Errorf("%s gave the rows %v", name, numbers)
		}
		whole := other.do("GET", "/v1/calls/"+first.ID+"/result", "")
		if !json.Valid([]byte(whole.Text)) || !strings.Contains(whole.Text, `"row 299"`) || strings.Contains(whole.Text, keptSecret) {
			t.Errorf("the download is cut or not masked: %.80s", whole.Text[max(0, len(whole.Text)-80):])
		}
		if found := other.askAbout(`{"id":"` + first.ID + `","search":"ROW 250"}`); string(found.Result) != `[{"path":"/rows/250/name","offset":0,"text":"row 250"}]` {
			t.Errorf("search: %s", found)
		}
	}
	if got := joinText(t, other.followNotices(one.invoke(`{"tool":"page"}`))); got != keptPage {
		t.Errorf("read %d of %d bytes", len(got), len(keptPage))
	}
	if n := len(api.Requests()); n != 3 {
		t.Errorf("the upstream got %d requests", n)
	}
}

func TestAKeptResultSurvivesARestartInAFile(t *testing.T) {
	api, store := startKeptAPI(t), fmt.Sprintf("store: {file: %q}", filepath.Join(t.TempDir(), "state.db"))
	before := startKeeping(t, api, store)
	first := before.invoke(`{"tool":"page"}`)
	before.signal(os.Kill)
	before.wait()
	if got := joinText(t, startKeeping(t, api, store).followNotices(first)); got != keptPage {
		t.Errorf("read %d of %d bytes", len(got), len(keptPage))
	}
}

func TestKeptResults(t *testing.T) {
	p := startKeeping(t, startKeptAPI(t), "")

	t.Run("a download is the body itself, which no browser runs", func(t *testing.T) {
		for name, want := range map[string][2]string{"page": {keptPage, "text/html; charset=utf-8"}, "archive": {keptArchive, "application/zip"}} {
			o := p.invoke(`{"tool":"` + name + `"}`)
			got := p.do("GET", "/v1/calls/"+o.ID+"/result", "")
			if got.Text != want[0] || got.Header.Get("Content-Type") != want[1] || !strings.Contains(o.Notice, o.ID) ||
				!strings.HasPrefix(got.Header.Get("Content-Disposition"), "attachment") || !strings.Contains(got.Header.Get("Content-Security-Policy"), "sandbox") {
				t.Errorf("%s: %q, %v, %.40q", name, o.Notice, got.Header, got.Text)
			}
		}
	})
	t.Run("another client's id is as unknown as a wrong one", func(t *testing.T) {
		id, bob := p.invoke(`{"tool":"rows"}`).ID, p.as("key-of-bob")
		got, wrong := bob.askAbout(`{"id":"`+id+`"}`), bob.askAbout(`{"id":"c_wrong"}`)
		if got.Type != tool.InvalidRequest || got.Message != wrong.Message || bob.do("GET", "/v1/calls/"+id+"/result", "").StatusCode != http.StatusNotFound {
			t.Errorf("%s\n%s", got, wrong)
		}
	})
	t.Run("an expired id says so", func(t *testing.T) {
		id := p.invoke(`{"tool":"brief_rows"}`).ID
		eventually(t, "it is gone", func() bool { return p.do("GET", "/v1/calls/"+id+"/result", "").StatusCode == http.StatusGone })
		if o := p.askAbout(`{"id":"` + id + `"}`); !strings.Contains(o.Message, "expired") {
			t.Error(o)
		}
	})
	t.Run("a mistake is named", func(t *testing.T) {
		id := p.invoke(`{"tool":"rows"}`).ID
		for arguments, want := range map[string]string{
			`"path":"rows"`: "JSON Pointer", `"path":"/rows","offset":"301"`: "300 items", `"offset":-1`: "offset", `"ofset":1`: "did you mean offset",
		} {
			if o := p.askAbout(`{"id":"` + id + `",` + arguments + `}`); o.Type != tool.InvalidRequest || !strings.Contains(o.Message, want) {
				t.Errorf("%s: %s", arguments, o)
			}
		}
	})
	t.Run("a mend is told of", func(t *testing.T) {
		id := p.invoke(`{"tool":"rows"}`).ID
		if o := p.askAbout(`{"ID":"` + id + `"}`); o.Status != tool.OK || !strings.Contains(o.Notice, "read the name as") {
			t.Error(o)
		}
	})
	t.Run("the tool is listed only for those who can use it", func(t *testing.T) {
		for key, want := range map[string]bool{"key-of-ada": true, "key-of-eve": false} {
			if got := strings.Contains(p.as(key).do("GET", "/v1/tools", "").Text, "toolproxy_result"); got != want {
				t.Errorf("%s: listed is %v", key, got)
			}
		}
	})
	t.Run("without keep_results the advice fits the tool", func(t *testing.T) {
		for name, want := range map[string]string{
			"plain_rows": "go on with this part.", "plain_list": "ask for less at a time with per_page.", "plain_write": "do not repeat it to see the rest.",
		} {
			if o := p.invoke(`{"tool":"` + name + `"}`); !strings.HasSuffix(o.Notice, want) || o.Next != nil {
				t.Errorf("%s: %s", name, o.Notice)
			}
		}
	})
}
