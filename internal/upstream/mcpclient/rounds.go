package mcpclient

import (
	"context"
	"errors"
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
func (s *session) converse(a *attempt, method string, params mcpwire.Object) (mcpwire.Object, error) {
	var kind string
	for range maxRounds {
		result, err := s.request(a.ctx, a, method, params)
		if !a.acceptsTask && requiresTasks(err) {
			a.acceptsTask = true
			continue
		}
		if err != nil {
			return nil, err
		}
		switch kind = result.Text("resultType"); {
		case kind == "task":
			return s.awaitTask(a, result)
		case a.acceptsTask && result.Has("task"):
			return s.awaitTask(a, result.Object("task"))
		case kind == "" || kind == "complete":
			return result, nil
		case kind != "input_required":
			return nil, unfinished(kind)
		}
		delete(params, "inputResponses")
		delete(params, "requestState")
		if result.Has("requestState") {
			params["requestState"] = result["requestState"]
		}
		if err := s.answerInputRequests(a, result, params, tool.Refused); err != nil {
			return nil, err
		}
	}
	return nil, unfinished(kind)
}

func unfinished(resultType string) *failed {
	return &failed{Failure: tool.Failure{
		Type: tool.Unknown, Rule: "mcp: result type", Cause: "the server gave no final result", Detail: classify.Detail(resultType),
	}}
}

func requiresTasks(err error) bool {
	refusal := rpcError(err)
	return refusal != nil && refusal.Code == mcp.CodeMissingRequiredClientCapabilities &&
		mcpwire.Parse(refusal.Data).Object("requiredCapabilities").Object("extensions").Has(mcpwire.TasksExtension)
}

// answerInputRequests puts the requests in a result to the attempt's client, and
// adds the answers to params. If there are none, the call has come as far as delivery.
func (s *session) answerInputRequests(a *attempt, result, params mcpwire.Object, delivery tool.Delivery) error {
	var requests map[string]tool.Message
	if result.Has("inputRequests") && json.Unmarshal(result["inputRequests"], &requests) != nil {
		return s.unreadable(string(result["inputRequests"]))
	}
	if len(requests) == 0 {
		return nil
	}
	defer upstream.PauseTimeout(a.ctx)()
	answers, err := s.ask(a.ctx, a.peer, requests)
	if err != nil {
		return &failed{Failure: *questionOf(requests).failure(delivery)}
	}
	params.Set("inputResponses", answers)
	return nil
}

// awaitTask follows a task that the server has started, and returns its result.
func (s *session) awaitTask(a *attempt, task mcpwire.Object) (result mcpwire.Object, err error) {
	a.task.Store(new(task.Text("taskId")))
	named := func() mcpwire.Object { return mcpwire.Object{}.Set("taskId", task.Text("taskId")) }
	if s.sessionless() {
		result, err = s.pollTask(a, task, named)
	} else {
		result, err = s.fetchTask(a, task, named)
	}
	f, _ := errors.AsType[*failed](err)
	if f == nil {
		return result, nil
	}
	// The task has started, whatever became of the request that asked after it.
	if f.sessionLost = false; f.Delivery == tool.Unsent || f.Delivery == tool.Refused {
		f.Delivery = tool.Uncertain
	}
	go func() { _, _ = s.ownRequest(s.alive, "tasks/cancel", named()) }() // it may have ended already
	return nil, f
}

// fetchTask is for the revision in which tasks/result waits for the end. It polls
// meanwhile, since a task that is still working should not time out.
func (s *session) fetchTask(a *attempt, task mcpwire.Object, named func() mcpwire.Object) (mcpwire.Object, error) {
	ctx, stopPolling := context.WithCancel(a.ctx)
	defer stopPolling()
	go func() {
		for clock.Sleep(ctx, pollInterval(task["pollInterval"])) {
			if state, err := s.ownRequest(ctx, "tasks/get", named()); err == nil && state.Text("status") == "working" {
				upstream.RestartTimeout(ctx)
			}
		}
	}()
	result, err := s.request(a.ctx, a, "tasks/result", named())
	dropRelatedTask(result)
	return result, err
}

// pollTask is for the tasks extension, in which the task's state holds its result.
func (s *session) pollTask(a *attempt, task mcpwire.Object, named func() mcpwire.Object) (mcpwire.Object, error) {
	for interval := task["pollIntervalMs"]; ; {
		state, err := s.request(a.ctx, a, "tasks/get", named())
		if err != nil {
			return nil, err
		}
		upstream.RestartTimeout(a.ctx)
		switch state.Text("status") {
		case "working":
		case "completed":
			return state.Object("result"), nil
		case "input_required":
			update := named()
			if err := s.answerInputRequests(a, state, update, tool.Reported); err != nil {
				return nil, err
			}
			if _, err := s.request(a.ctx, a, "tasks/update", update); err != nil {
				return nil, err
			}
		case "failed":
			cause := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: state.Text("statusMessage")}
			_ = json.Unmarshal(state["error"], cause) // without one, the status message says why
			return nil, s.rpcFailure(cause, a)
		default:
			return nil, unfinished(state.Text("status") + " " + state.Text("statusMessage"))
		}
		clock.Sleep(a.ctx, pollInterval(interval)) // if the attempt has ended, the next request says so
	}
}

// pollInterval holds the server's wish, in milliseconds, to a range that suits a waiting caller.
func pollInterval(wish jsontext.Value) time.Duration {
	milliseconds := 500.0
	_ = json.Unmarshal(wish, &milliseconds) // it is optional
	return time.Duration(min(max(milliseconds, 50), 2000)) * time.Millisecond
}

// dropRelatedTask removes the id of the server's task, which means nothing to the proxy's client.
func dropRelatedTask(message mcpwire.Object) {
	if meta := message.Object("_meta"); meta.Has(mcpwire.RelatedTask) {
		delete(meta, mcpwire.RelatedTask)
		message.Set("_meta", meta)
	}
}
