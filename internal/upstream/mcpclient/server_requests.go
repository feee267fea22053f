package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// maxServerRequests bounds the server's own requests that wait for an answer. More are dropped.
const maxServerRequests = 256

var errUnsupported = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the client does not support this request"}

// serve answers a request of the server's in the background. origin is the
// attempt on whose own stream it came, or nil.
func (s *session) serve(request *jsonrpc.Request, origin *attempt) {
	if s.serving.Add(1) > maxServerRequests {
		s.serving.Add(-1)
		return
	}
	params := mcpwire.Parse(s.redact(request.Params))
	candidates := []*attempt{origin}
	if origin == nil {
		candidates = s.attempts.candidates(params.Object("_meta").Object(mcpwire.RelatedTask).Text("taskId"))
	}
	dropRelatedTask(params)
	ctx, cancel := context.WithCancel(s.alive)
	s.cancelRequest.Store(request.ID, cancel)
	go func() {
		defer s.serving.Add(-1)
		defer s.cancelRequest.Delete(request.ID)
		defer cancel()
		result, err := s.answer(ctx, tool.Message{Method: request.Method, Params: params.JSON()}, candidates)
		if ctx.Err() != nil {
			return
		}
		response := &jsonrpc.Response{ID: request.ID, Result: []byte(result)}
		if err != nil {
			response.Error = cmp.Or(rpcError(err), &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "no answer came: " + err.Error()})
		}
		s.link.tell(response)
	}()
}

// answer gets the answer from the client whose call caused the request, and from no other.
func (s *session) answer(ctx context.Context, request tool.Message, candidates []*attempt) (jsontext.Value, error) {
	requests := map[string]tool.Message{"input": request}
	switch {
	case request.Method == "ping":
		return mcpwire.Empty(), nil
	case request.Method != mcpwire.Elicit && s.peer == nil:
		return nil, errUnsupported
	}
	for _, a := range candidates {
		defer upstream.PauseTimeout(a.ctx)()
	}
	running, oneClient := narrowToOneClient(ctx, candidates)
	asked := &question{} // its words stay out of calls that may not have caused it
	if oneClient && len(running) == 1 {
		asked = questionOf(requests)
	}
	var answers map[string]jsontext.Value
	err := tool.ErrUnreachable
	if oneClient {
		answers, err = s.askCallers(ctx, running, requests, asked)
	}
	if err != nil && ctx.Err() == nil && request.Method == mcpwire.Elicit {
		for _, a := range running {
			a.unanswered.Store(asked)
		}
	}
	return answers["input"], err
}

// askCallers asks the one client that has made all these attempts.
func (s *session) askCallers(ctx context.Context, running []*attempt, requests map[string]tool.Message, asked *question) (map[string]jsontext.Value, error) {
	for _, a := range running {
		if requests["input"].Method == mcpwire.Elicit {
			a.question.Store(asked)
			defer a.clearQuestion(asked)
		}
	}
	// A server with a single client may ask it anything, whether or not a call is running.
	if s.peer != nil && s.peer.Ask != nil && (len(running) == 0 || running[0].connection() == s.peer.Connection) {
		return s.ask(ctx, s.peer, requests)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // the question lapses with the last call that may have caused it
		defer cancel()
		for _, a := range running {
			select {
			case <-a.ended:
			case <-ctx.Done():
			}
		}
	}()
	for _, a := range running {
		if answers, err := s.ask(ctx, a.peer, requests); !errors.Is(err, tool.ErrUnreachable) {
			return answers, err
		}
	}
	return nil, tool.ErrUnreachable
}

// ask puts requests to a client, if it takes them all. A server that clients
// share may only elicit: it gets neither their models nor their roots.
func (s *session) ask(ctx context.Context, peer *tool.Peer, requests map[string]tool.Message) (map[string]jsontext.Value, error) {
	if peer == nil || peer.Ask == nil {
		return nil, errUnsupported
	}
	for _, request := range requests {
		if !mcpwire.Supports(peer.Capabilities, request) || request.Method != mcpwire.Elicit && !s.client.isSingle() {
			return nil, errUnsupported
		}
		s.signIns.add(mcpwire.Parse(request.Params), peer)
	}
	return peer.Ask(ctx, requests)
}

// question is what a server has asked of a call's user. It is empty if it may be another call's.
type question struct{ text string }

func questionOf(requests map[string]tool.Message) *question {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		params := mcpwire.Parse(requests[key].Params)
		texts = append(texts, cmp.Or(wordsOf(params), requests[key].Method))
	}
	return &question{classify.Detail(strings.Join(texts, " "))}
}

// wordsOf returns an elicitation's message, and its URL if it has one.
func wordsOf(elicitation mcpwire.Object) string {
	return strings.TrimSpace(elicitation.Text("message") + " " + elicitation.Text("url"))
}

func (q *question) failure(delivery tool.Delivery) *tool.Failure {
	return &tool.Failure{
		Type: tool.InvalidRequest, Delivery: delivery, Action: tool.AskUser, Rule: "mcp: elicitation", Detail: q.text,
		Cause:  "the tool asked the user for input, and this client could not give an answer",
		Advice: "Tell the user what it asked. It needs a client that supports MCP elicitation, or another way to give the answer.",
	}
}

// clearQuestion leaves the question of an attempt that has ended, which then tells of it.
func (a *attempt) clearQuestion(q *question) {
	if !a.hasEnded() {
		a.question.CompareAndSwap(q, nil)
	}
}

// tellOfQuestion makes sure that the model hears of a question that got no
// answer. refused says that the failure is the server's own reply.
func (a *attempt) tellOfQuestion(result tool.Result, failure *tool.Failure, refused bool) (tool.Result, *tool.Failure) {
	open, missed := a.question.Load(), a.unanswered.Load()
	switch {
	case failure == nil && missed != nil:
		result.Notice = "The server asked the user for input during this call, and this client could not give an answer, so the tool may have done less than was asked."
	case failure == nil:
	case missed != nil && refused:
		detail := cmp.Or(missed.text, failure.Detail)
		failure = missed.failure(tool.Reported)
		failure.Detail = detail
	case open != nil && open.text != "" && (refused || a.ctx.Err() != nil):
		failure = open.failure(tool.Reported)
		failure.Cause, failure.Advice = "the tool asked the user for input, and no answer came in time", "Ask the user before calling it again."
	}
	return result, failure
}
