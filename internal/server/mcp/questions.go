package mcp

import (
	"context"
	"crypto/rand"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// sentQuestion is a request that a client of an older revision has yet to answer.
type sentQuestion struct {
	connection string
	answer     chan *message
}

// ask sends a server's requests to a client of an older revision, one after another.
func (s *Server) ask(ctx context.Context, from *caller, requests map[string]tool.Message) (map[string]jsontext.Value, error) {
	answers := map[string]jsontext.Value{}
	for key, request := range requests {
		var err error
		if answers[key], err = s.askOne(ctx, from, request); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (s *Server) askOne(ctx context.Context, from *caller, request tool.Message) (jsontext.Value, error) {
	id, question := "toolproxy-"+rand.Text(), &sentQuestion{from.connection, make(chan *message, 1)}
	if !s.questions.add(id, question, s.limits().MaxConnections) {
		return nil, tool.ErrUnreachable
	}
	defer s.questions.remove(id)
	// The sessionless revision has no such id, and the one before requires it.
	if params := mcpwire.Parse(request.Params); params.Text("mode") == "url" && !params.Has("elicitationId") {
		request.Params = params.Set("elicitationId", id).JSON()
	}
	from.out.flush()
	if err := from.out.send(encode(id, request)); err != nil {
		return nil, err
	}
	select {
	case response := <-question.answer:
		if response.Error != nil {
			return nil, response.Error
		}
		return response.Result, nil
	case <-s.closed.Done():
		return nil, tool.ErrUnreachable
	case <-ctx.Done():
		from.out.post(encode("", tool.Message{Method: mcpwire.Cancelled, Params: mcpwire.Object{}.Set("requestId", id).JSON()}))
		return nil, context.Cause(ctx)
	}
}

// deliverAnswer reports whether a message answers a question that was put to this caller.
func (s *Server) deliverAnswer(from *caller, response *message) bool {
	id := mcpwire.Object{"id": response.ID}.Text("id")
	question := s.questions.get(id)
	if question == nil || from.connection == "" || question.connection != from.connection || !s.questions.remove(id) {
		return false
	}
	question.answer <- response
	return true
}
