package mcpclient

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/classify"
	"toolproxy/internal/clock"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// maxRounds stops a server that never has enough input.
const maxRounds = 32

// converse sends a request until the server has what it needs, and returns its final result.
func (s *session) converse(a *attempt, params mcpwire.Object) (mcpwire.Object, *failed) {
	var kind string
	for range maxRounds {
		result, f := s.request(a.ctx, a, a.method, params)
		switch kind = result.Text("resultType"); {
		case !a.acceptsTask && requiresTasks(f):
			a.acceptsTask = true
			continue
		case f != nil:
			return nil, f
		case kind == "task":
			return s.awaitTask(a, result)
		case a.acceptsTask && result.Has("task"):
			return s.awaitTask(a, result.Object("task"))
		case kind == "" || kind == "complete":
			return result, nil
		case kind != "input_required":
			return nil, unfinished(kind)
		}
		if params.Without("inputResponses", "requestState"); result.Has("requestState") {
			params["requestState"] = result["requestState"]
		}
		if f := s.answerInputRequests(a, result, params, tool.Refused); f != nil {
			return nil, f
		}
	}
	return nil, unfinished(kind)
}

func unfinished(resultType string) *failed {
	return &failed{Failure: tool.Failure{
		Type: tool.Unknown, Rule: "mcp: result type", Cause: "the server gave no final result", Detail: classify.Detail(resultType),
	}}
}

func requiresTasks(f *failed) bool {
	return f.code() == mcp.CodeMissingRequiredClientCapabilities &&
		mcpwire.Parse(f.rpc.Data).Object("requiredCapabilities").Object("extensions").Has(mcpwire.TasksExtension)
}

// answerInputRequests puts the requests in a result to the attempt's client, and
// adds the answers to params. If none comes, the call has come as far as delivery.
func (s *session) answerInputRequests(a *attempt, result, params mcpwire.Object, delivery tool.Delivery) *failed {
	var requests map[string]tool.Message
	if result.Has("inputRequests") && json.Unmarshal(result["inputRequests"], &requests) != nil {
		return s.unreadable(string(result["inputRequests"]))
	}
	if len(requests) == 0 {
		return nil
	}
	defer upstream.PauseTimeout(a.ctx)()
	answers, err := s.ask(a.ctx, a.input.Peer, requests)
	if err != nil {
		return &failed{Failure: *unanswered(wordsOfAll(requests), delivery)}
	}
	params.Set("inputResponses", answers)
	return nil
}

// awaitTask follows a task that the server has started, and returns its result.
func (s *session) awaitTask(a *attempt, task mcpwire.Object) (result mcpwire.Object, f *failed) {
	a.task.Store(task.Text("taskId"))
	if s.sessionless() {
		result, f = s.pollTask(a, pollInterval(task["pollIntervalMs"]))
	} else {
		result, f = s.fetchTask(a, pollInterval(task["pollInterval"]))
	}
	if f == nil {
		return result, nil
	}
	// The task has started, whatever became of the request that asked after it.
	if f.sessionLost = false; f.Delivery == tool.Unsent || f.Delivery == tool.Refused {
		f.Delivery = tool.Uncertain
	}
	go s.ownRequest(s.alive, "tasks/cancel", a.taskParams()) //nolint:errcheck // it may have ended already
	return nil, f
}

func (a *attempt) taskParams() mcpwire.Object { return mcpwire.Object{}.Set("taskId", a.task.Load()) }

// fetchTask is for the revision in which tasks/result waits for the end. It polls
// meanwhile, since a task that is still working should not time out.
func (s *session) fetchTask(a *attempt, interval time.Duration) (mcpwire.Object, *failed) {
	ctx, stopPolling := context.WithCancel(a.ctx)
	defer stopPolling()
	go func() {
		for clock.Sleep(ctx, interval) {
			if state, _ := s.ownRequest(ctx, "tasks/get", a.taskParams()); state.Text("status") == "working" {
				upstream.RestartTimeout(ctx)
			}
		}
	}()
	result, f := s.request(a.ctx, a, "tasks/result", a.taskParams())
	return withoutRelatedTask(result), f
}

// pollTask is for the tasks extension, in which the task's state holds its result.
func (s *session) pollTask(a *attempt, interval time.Duration) (mcpwire.Object, *failed) {
	for {
		state, f := s.request(a.ctx, a, "tasks/get", a.taskParams())
		if f != nil {
			return nil, f
		}
		upstream.RestartTimeout(a.ctx)
		switch state.Text("status") {
		case "working":
		case "completed":
			return state.Object("result"), nil
		case "input_required":
			update := a.taskParams()
			if f := s.answerInputRequests(a, state, update, tool.Reported); f != nil {
				return nil, f
			}
			if _, f := s.request(a.ctx, a, "tasks/update", update); f != nil {
				return nil, f
			}
		case "failed":
			cause := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: state.Text("statusMessage")}
			_ = json.Unmarshal(state["error"], cause) // without one, the status message says why
			return nil, a.credentials.rpcFailure(cause, a)
		default:
			return nil, unfinished(state.Text("status") + " " + state.Text("statusMessage"))
		}
		clock.Sleep(a.ctx, interval) // if the attempt has ended, the next request says so
	}
}

// pollInterval holds the server's wish, in milliseconds, to a range that suits a waiting caller.
func pollInterval(wish jsontext.Value) time.Duration {
	milliseconds := 500.0
	_ = json.Unmarshal(wish, &milliseconds) // it is optional
	return time.Duration(min(max(milliseconds, 50), 2000)) * time.Millisecond
}

// withoutRelatedTask removes the id of the server's task, which means nothing to the proxy's client.
func withoutRelatedTask(body mcpwire.Object) mcpwire.Object {
	return body.Put("_meta", body.Object("_meta").Without(mcpwire.RelatedTask))
}
