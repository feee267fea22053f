package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

// lineClient is an MCP client on stdio that keeps every member of what it gets, which the SDKs do not.
type lineClient struct {
	t     *testing.T
	close func()

	mu      sync.Mutex
	in      io.Writer
	waiting []chan toolReply // by request id
}

// toolReply is the response to a tools/call.
type toolReply struct {
	ID     *int
	Method string
	Result struct {
		Content           []map[string]any
		StructuredContent any
		IsError           bool
	}
	Error *struct{ Message string }
}

func startLineClient(t *testing.T, server *exec.Cmd) *lineClient {
	t.Helper()
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	c := &lineClient{t: t, in: in, close: sync.OnceFunc(func() {
		in.Close()
		defer time.AfterFunc(3*time.Second, func() { server.Process.Kill() }).Stop()
		server.Wait()
	})}
	t.Cleanup(c.close)
	go func() {
		for lines := bufio.NewReader(out); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			var reply toolReply
			if json.Unmarshal(line, &reply) == nil && reply.ID != nil && reply.Method == "" {
				c.mu.Lock()
				c.waiting[*reply.ID] <- reply
				c.mu.Unlock()
			}
		}
	}()
	hello := c.request("initialize", map[string]any{"protocolVersion": withSessions, "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "e2e", "version": "1"}})
	if hello.Error != nil {
		t.Fatal(hello.Error.Message)
	}
	io.WriteString(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	c.request("tools/list", nil)
	return c
}

func (c *lineClient) request(method string, params map[string]any) toolReply {
	answer := make(chan toolReply, 1)
	c.mu.Lock()
	message := map[string]any{"jsonrpc": "2.0", "id": len(c.waiting), "method": method}
	if params != nil {
		message["params"] = params
	}
	c.waiting = append(c.waiting, answer)
	json.NewEncoder(c.in).Encode(message)
	c.mu.Unlock()
	select {
	case reply := <-answer:
		return reply
	case <-time.After(2 * patience):
		c.t.Errorf("no answer to %s %v", method, params)
		return toolReply{}
	}
}

// call takes the arguments' names and values in turn.
func (c *lineClient) call(name string, pairs ...string) toolReply {
	arguments := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i]] = pairs[i+1]
	}
	return c.request("tools/call", map[string]any{"name": name, "arguments": arguments})
}

// text is what a model reads of the reply.
func (r toolReply) text() string {
	if r.Error != nil {
		return r.Error.Message
	}
	var texts []string
	for _, block := range r.Result.Content {
		text, _ := block["text"].(string)
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}

// keeps reports whether r has all that the server's own reply had, and how many blocks it has besides.
// A JSON-RPC error becomes a result, since many clients hide those from the model.
func (r toolReply) keeps(own toolReply) (kept bool, added int) {
	got, want := r.Result, own.Result
	if own.Error != nil {
		want.IsError, want.Content = true, []map[string]any{{"type": "text", "text": own.Error.Message}}
	}
	added = len(got.Content) - len(want.Content)
	if structured, ok := got.StructuredContent.(map[string]any); ok && added > 0 && !got.IsError {
		delete(structured, "toolproxy_notice")
	}
	return r.Error == nil && added >= 0 && got.IsError == want.IsError && reflect.DeepEqual(got.StructuredContent, want.StructuredContent) &&
		(len(want.Content) == 0 || reflect.DeepEqual(got.Content[:len(want.Content)], want.Content)), added
}
