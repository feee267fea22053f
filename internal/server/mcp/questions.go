package mcp

import (
	"context"
	"crypto/rand"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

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
	key, answer := requestKey{from.connection, "toolproxy-" + rand.Text()}, make(chan *message, 1)
	if from.connection == "" || !s.questions.add(key, answer, s.limits().MaxConnections) {
		return nil, tool.ErrUnreachable
	}
	defer s.questions.remove(key, answer)
	// The sessionless revision has no such id, and the one before requires it.
	if params := mcpwire.Parse(request.Params); params.Text("mode") == "url" && !params.Has("elicitationId") {
		request.Params = params.Set("elicitationId", key.id).JSON()
	}
	from.out.flush()
	if err := from.out.send(mcpwire.Request(mcpwire.Encode(key.id), request.Method, request.Params)); err != nil {
		return nil, err
	}
	select {
	case response := <-answer:
		if response.Error != nil {
			return nil, response.Error
		}
		return response.Result.JSON(), nil
	case <-s.closed.Done():
		return nil, tool.ErrUnreachable
	case <-ctx.Done():
		from.out.post(mcpwire.Request(nil, mcpwire.Cancelled, mcpwire.Object{}.Set("requestId", key.id)))
		return nil, context.Cause(ctx)
	}
}

// deliverAnswer hands on a client's response to a question that was put to it.
func (s *Server) deliverAnswer(from *caller, response *message) error {
	key := requestKey{from.connection, mcpwire.Text(response.ID)}
	answer := s.questions.get(key)
	if !s.questions.remove(key, answer) {
		return invalid("no request waits for this answer; with several replicas, it must reach the one that asked")
	}
	answer <- response
	return nil
}
