package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// alarmingTexts are what a proxy might take for a fault of the server, or of the call.
var alarmingTexts = []string{
	"done", "", " ", "null", "héllo \u2028 <b>&", "Error: no such file",
	`{"error":"Too Many Requests","retry_after":60}`, `{"ok":false,"error":"invalid_auth"}`, `{"errors":[{"message":"Internal server error"}]}`,
	"429 Too Many Requests", "rate limit exceeded, try again in 30 seconds", "503 Service Unavailable", "401 Unauthorized", "Invalid API key",
	"You exceeded your current quota", "socket hang up", "connect ECONNREFUSED 127.0.0.1:5432", "Request timed out", "422 Validation Failed",
	"--- FAIL: TestInvalidAPIKey (0.00s)\nFAIL", "\x1b[2mCall log:\x1b[22m\n\x1b[31m  - waiting\x1b[39m", "<html><title>502 Bad Gateway</title></html>",
	strings.Repeat("a line of a long log\n", 300) + "the cause is on the last line",
}

func pickOne[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// generateReply returns the members that a response has besides its id.
func generateReply(random *rand.Rand) map[string]any {
	text := func() string { return pickOne(random, alarmingTexts...) }
	if random.IntN(6) == 0 {
		message := pickOne(random, alarmingTexts[5:20]...)
		return map[string]any{"error": map[string]any{"code": pickOne(random, -32603, -32602, -32000, -32001, 1), "message": message}}
	}
	content := []any{}
	for range pickOne(random, 0, 1, 1, 1, 2, 4) {
		content = append(content, pickOne(random,
			map[string]any{"type": "text", "text": text()},
			map[string]any{"type": "text", "text": text()},
			map[string]any{"type": "text", "text": text(), "name": "STDERR", "annotations": map[string]any{"priority": 0.5}},
			map[string]any{"type": "image", "mimeType": "image/png", "data": "aGk="},
			map[string]any{"type": "audio", "mimeType": "audio/wav", "data": "aGk="},
			map[string]any{"type": "resource", "resource": map[string]any{"uri": "file:///log", "text": text()}},
			map[string]any{"type": "resource_link", "uri": "file:///log", "name": "log"},
		))
	}
	result := map[string]any{"content": content}
	if random.IntN(3) > 0 {
		result["isError"] = random.IntN(4) > 0
	}
	if random.IntN(3) == 0 {
		result["structuredContent"] = map[string]any{pickOne(random, "error", "next", "status"): pickOne[any](random, text(), 429, false)}
	}
	return map[string]any{"result": result}
}

func TestEveryCallThroughWrapReachesTheServerOnceAndKeepsItsBlocks(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const calls = 150
			random := rand.New(rand.NewPCG(seed, 25))
			// A call says in its _meta which one it is, so that repeats can be told apart.
			params, replies, arrivals := make([]map[string]any, calls), make([]map[string]any, calls), make([]atomic.Int32, calls)
			for n := range calls {
				name, value := pickOne(random, "run", "query", "delete_item"), random.IntN(3)
				replies[n] = generateReply(random)
				if n > 0 && random.IntN(2) == 0 {
					name, value = params[n-1]["name"].(string), params[n-1]["arguments"].(map[string]int)["value"]
					replies[n] = pickOne(random, replies[n], replies[n-1], replies[n-1], replies[n-1])
				}
				params[n] = map[string]any{"name": name, "arguments": map[string]int{"value": value}, "_meta": map[string]int{"n": n}}
			}
			client := startLineClient(t, command(nil, "wrap", serveReplies(t, replies, arrivals)))

			failed := map[string]bool{} // the tools that have failed so far
			for start := 0; start < calls; {
				got := make([]toolReply, min(pickOne(random, 1, 1, 1, 3), calls-start))
				var together sync.WaitGroup
				for i := range got {
					together.Go(func() { got[i] = client.request("tools/call", params[start+i]) })
				}
				together.Wait()
				for i, reply := range got {
					n, name := start+i, params[start+i]["name"].(string)
					var own toolReply
					json.Unmarshal([]byte(asJSON(replies[n], nil)), &own)
					kept, added := reply.keeps(own)
					isFirstFailure := reply.Result.IsError && !failed[name] && len(got) == 1
					if !kept || arrivals[n].Load() != 1 || isFirstFailure && added > 0 {
						t.Fatalf("call %d, %v, arrived %d times\nsent %.600s\ngot  %.900s", n, params[n], arrivals[n].Load(), asJSON(replies[n], nil), asJSON(reply, nil))
					}
					failed[name] = failed[name] || reply.Result.IsError
				}
				start += len(got)
			}
		})
	}
}

// serveReplies is an MCP server whose tools have no hints.
func serveReplies(t *testing.T, replies []map[string]any, arrivals []atomic.Int32) string {
	return serveUntilTheEnd(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Meta struct{ N int } `json:"_meta"`
			}
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		} else if request.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		members := `{"error":{"code":-32601,"message":"no such method"}}`
		switch request.Method {
		case "initialize":
			members = `{"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"replies","version":"1"}}}`
		case "tools/list":
			const schema = `"inputSchema":{"type":"object","properties":{"value":{"type":"integer"}}}`
			members = `{"result":{"tools":[{"name":"run",` + schema + `},{"name":"query",` + schema + `},{"name":"delete_item",` + schema + `}]}}`
		case "tools/call":
			arrivals[request.Params.Meta.N].Add(1)
			members = asJSON(replies[request.Params.Meta.N], nil)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s`, request.ID, members[1:])
	}))
}
