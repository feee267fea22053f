package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/buffer"
	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/textfile"
	"toolproxy/internal/tool"
)

// maxErrorBytes is as much of a failure's body as is read.
const maxErrorBytes = 256 << 10

// readReply reads a reply that is not a stream.
func (l *httpLink) readReply(x *exchange, response *http.Response) {
	defer response.Body.Close()
	s, limit := l.session, l.session.client.options.MaxReplyBytes()
	body, lease, err := s.client.options.Replies.Read(x.caller, response.Body, response.ContentLength, limit)
	if lease.Held() {
		context.AfterFunc(x.caller, lease.Release)
	}
	switch {
	case errors.Is(err, buffer.ErrTooLarge):
		x.refuse(tooLarge(limit))
	case errors.Is(err, buffer.ErrNoRoom):
		x.fail(noRoom())
	case err != nil:
		x.fail(cmp.Or(context.Cause(x.caller), err))
	default:
		if m := parseMessage(textfile.Decode(body)); m != nil && m.Method == "" && idNumber(m.ID) == x.id {
			s.receive(m, nil)
		} else {
			x.refuse(l.strayReply(x, response.StatusCode, x.credentials.redactor.JSON(body)))
		}
	}
}

// strayReply explains a 2xx that does not answer its request.
func (l *httpLink) strayReply(x *exchange, status int, body []byte) *failed {
	if rpc, unaddressed := errorIn(body); rpc != nil && unaddressed {
		f := x.credentials.rpcFailure(rpc, x.attempt)
		f.unaddressed = true
		return f
	}
	f := l.session.unreadable(string(body))
	f.Status = status
	return f
}

// errorIn returns the JSON-RPC error in a body, or nil, and whether it names no request.
func errorIn(body []byte) (rpc *jsonrpc.Error, unaddressed bool) {
	envelope := mcpwire.Parse(body)
	if json.Unmarshal(envelope["error"], &rpc, tool.ResultOptions) != nil {
		return nil, false
	}
	return rpc, !envelope.Has("id")
}

// refusal classifies a reply whose status is not 2xx, or that should have been a stream.
func (l *httpLink) refusal(response *http.Response, with *credentials, a *attempt) *failed {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status stands even if the body is cut off
	body = with.redactor.JSON(body)
	rules, arguments := a.evidence()
	reply := classify.Response{Status: response.StatusCode, Header: response.Header, Body: body, Arguments: arguments}
	failure := classify.Reply(reply, rules, time.Now())
	if failure == nil { // a rule can declare a result good, but here there is none
		failure = cmp.Or(classify.Reply(reply, nil, time.Now()), &l.session.unreadable(string(body)).Failure)
	}
	explainScope(failure, response)
	failure.Status, failure.Detail = response.StatusCode, with.redactor.String(failure.Detail) // it may quote a header
	f := &failed{Failure: *failure, words: string(body)}
	rpc, _ := errorIn(body)
	if rpc != nil {
		f.words = rpc.Message
	}
	if rpc != nil && f.Delivery == tool.Refused {
		f.rpc = rpc
		return cmp.Or(needsUser(rpc), f)
	}
	return f
}

var scopeInChallenge = regexp.MustCompile(`(?i)(?:^|[\s,])scope\s*=\s*(?:"([^"]*)"|([^\s,]+))`)

// explainScope says which scope a token lacks, which only the WWW-Authenticate header tells.
func explainScope(f *tool.Failure, response *http.Response) {
	challenge := strings.Join(response.Header.Values("Www-Authenticate"), ", ")
	if !strings.Contains(challenge, "insufficient_scope") {
		return
	}
	f.Type, f.Rule, f.Cause = tool.Auth, "mcp: insufficient_scope", f.Cause+", insufficient_scope: the token lacks a scope"
	f.Advice = "It did not run. Tell the user which scope it needs; other tools may still work."
	if scope := scopeInChallenge.FindStringSubmatch(challenge); scope != nil {
		f.Detail = classify.Detail("required scope: " + scope[1] + scope[2] + " " + f.Detail)
	}
}

func isEventStream(response *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode/100 == 2 && kind == mcpwire.EventStream
}
