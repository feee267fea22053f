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
func (s *session) serve(m *incoming, origin *attempt) {
	if s.serving.Add(1) > maxServerRequests {
		s.serving.Add(-1)
		return
	}
	params := mcpwire.Parse(s.redact(m.Params))
	candidates := []*attempt{origin}
	if origin == nil {
		candidates = s.attempts.candidates(params.Object("_meta").Object(mcpwire.RelatedTask).Text("taskId"))
	}
	ctx, cancel := context.WithCancel(s.alive)
	s.cancelRequest.Store(string(m.ID), cancel)
	go func() {
		defer s.serving.Add(-1)
		defer s.cancelRequest.Delete(string(m.ID))
		defer cancel()
		result, err := s.answer(ctx, tool.Message{Method: m.Method, Params: withoutRelatedTask(params).JSON()}, candidates)
		if ctx.Err() == nil {
			s.link.tell(mcpwire.Response(m.ID, result, err))
		}
	}()
}

// answer gets the answer from the client whose call caused the request, and from no other.
func (s *session) answer(ctx context.Context, request tool.Message, candidates []*attempt) (jsontext.Value, error) {
	isQuestion := request.Method == mcpwire.Elicit
	switch {
	case request.Method == "ping":
		return mcpwire.Empty(), nil
	case !isQuestion && s.peer == nil:
		return nil, errUnsupported
	}
	for _, a := range candidates {
		defer upstream.PauseTimeout(a.ctx)()
	}
	running, oneClient := narrowToOneClient(ctx, candidates)
	requests, words := map[string]tool.Message{"input": request}, new("")
	if oneClient && len(running) == 1 { // the words stay out of calls that may not have caused them
		*words = wordsOfAll(requests)
	}
	var answers map[string]jsontext.Value
	err := tool.ErrUnreachable
	if oneClient {
		for _, a := range running {
			if isQuestion {
				a.question.Store(words)
				defer a.clearQuestion(words)
			}
		}
		answers, err = s.askCallers(ctx, running, requests)
	}
	if err != nil && ctx.Err() == nil && isQuestion {
		for _, a := range running {
			a.unanswered.Store(words)
		}
	}
	return answers["input"], err
}

// askCallers asks the one client that has made all these attempts.
func (s *session) askCallers(ctx context.Context, running []*attempt, requests map[string]tool.Message) (map[string]jsontext.Value, error) {
	// A server with a single client may ask it anything, whether or not a call is running.
	if s.peer != nil && s.peer.Ask != nil && (len(running) == 0 || running[0].connection == s.peer.Connection) {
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
		if answers, err := s.ask(ctx, a.input.Peer, requests); !errors.Is(err, tool.ErrUnreachable) {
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
		s.noteSignIn(request.Params, peer)
	}
	return peer.Ask(ctx, requests)
}

// passOnRefusal gives the server's error to the MCP client that made the call, if one did.
func (s *session) passOnRefusal(peer *tool.Peer, rpc *jsonrpc.Error) {
	if peer == nil || peer.Refused == nil {
		return
	}
	for _, elicitation := range mcpwire.Parse(rpc.Data).Items("elicitations") {
		s.noteSignIn(elicitation, peer)
	}
	peer.Refused(rpc)
}

// noteSignIn records who is to hear when an elicitation by URL is complete, and
// returns who was before. That notice is optional, so a client copes if it is forgotten.
func (s *session) noteSignIn(elicitation jsontext.Value, peer *tool.Peer) *tool.Peer {
	id := mcpwire.Parse(elicitation).Text("elicitationId")
	if id == "" {
		return nil
	}
	return s.signIns.Update(id, maxServerRequests, func(*tool.Peer) *tool.Peer { return peer })
}

// wordsOf returns an elicitation's message, and its URL if it has one.
func wordsOf(elicitation jsontext.Value) string {
	params := mcpwire.Parse(elicitation)
	return strings.TrimSpace(params.Text("message") + " " + params.Text("url"))
}

func wordsOfAll(requests map[string]tool.Message) string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		texts = append(texts, cmp.Or(wordsOf(requests[key].Params), requests[key].Method))
	}
	return classify.Detail(strings.Join(texts, " "))
}

func unanswered(question string, delivery tool.Delivery) *tool.Failure {
	return &tool.Failure{
		Type: tool.InvalidRequest, Delivery: delivery, Action: tool.AskUser, Rule: "mcp: elicitation", Detail: question,
		Cause:  "the tool asked the user for input, and this client could not give an answer",
		Advice: "Tell the user what it asked. It needs a client that supports MCP elicitation, or another way to give the answer.",
	}
}

// clearQuestion does nothing to an attempt that has ended, whose failure must name the question.
func (a *attempt) clearQuestion(words *string) {
	if !a.hasEnded() {
		a.question.CompareAndSwap(words, nil)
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
		failure = unanswered(cmp.Or(*missed, failure.Detail), tool.Reported)
	case open != nil && *open != "" && (refused || a.ctx.Err() != nil):
		failure = unanswered(*open, tool.Reported)
		failure.Cause, failure.Advice = "the tool asked the user for input, and no answer came in time", "Ask the user before calling it again."
	}
	return result, failure
}
