package mcp

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

// A task is a pending call. Revision 2025-11-25 asks for one in the request;
// the sessionless revision declares an extension, and leaves the choice to the server.
const (
	// taskAfter is how long a call runs before such a client gets a task for it.
	taskAfter    = 750 * time.Millisecond
	pollInterval = 500 * time.Millisecond
)

func (r *request) takesTasks() bool {
	return r.sessionless() && mcpwire.Parse(r.peer.Capabilities).Object("extensions").Has(mcpwire.TasksExtension)
}

// task is named by its call's id and its start, so that any replica can describe it.
type task struct {
	call    string
	created time.Time
}

func (t task) id() string { return t.call + "." + strconv.FormatInt(t.created.UnixMilli(), 36) }

// key needs no sender, since findTask lets in only the owner of the call.
func (t task) key() requestKey { return requestKey{id: t.id()} }

func (s *Server) createTask(r *request, d *dialog, pending tool.Outcome) mcpwire.Object {
	t := task{pending.ID, time.Now()}
	if !r.sessionless() {
		return mcpwire.Object{}.Set("task", t.describe(r, pending))
	}
	if d.isTask = d.questions != nil && s.dialogs.add(t.key(), d, s.limits().MaxConnections); d.isTask {
		go func() { // its questions wait for tasks/get
			defer d.setOver()
			defer s.dialogs.remove(t.key(), d)
			_, _ = s.awaitEnd(s.closed, r.client, t)
		}()
	}
	return t.describe(r, pending).Set("resultType", "task")
}

func (t task) describe(r *request, o tool.Outcome) mcpwire.Object {
	status := "completed"
	switch {
	case o.Status == tool.Pending:
		status = "working"
	case o.Cancelled:
		status = "cancelled"
	case o.Status == tool.Error && !r.sessionless(): // the extension keeps this for errors of the protocol
		status = "failed"
	}
	state := mcpwire.Object{}.Set("taskId", t.id()).Set("status", status).
		Set("createdAt", t.created.UTC().Truncate(time.Millisecond)).Set("lastUpdatedAt", time.Now().UTC().Truncate(time.Millisecond))
	if o.Status == tool.Error {
		state.Set("statusMessage", o.Message)
	}
	lifetime := calls.MinLifetime
	if o.Status == tool.Pending {
		lifetime += time.Since(t.created)
	}
	if r.sessionless() {
		return state.Set("ttlMs", lifetime.Milliseconds()).Set("pollIntervalMs", pollInterval.Milliseconds())
	}
	return state.Set("ttl", lifetime.Milliseconds()).Set("pollInterval", pollInterval.Milliseconds())
}

// findTask returns the task that a request names, and its call's outcome so far.
func (s *Server) findTask(ctx context.Context, r *request) (task, tool.Outcome, error) {
	if r.sessionless() && !r.takesTasks() {
		return task{}, tool.Outcome{}, &jsonrpc.Error{
			Code: sdk.CodeMissingRequiredClientCapabilities, Message: "the request does not declare the tasks extension",
			Data: []byte(`{"requiredCapabilities":{"extensions":{"` + mcpwire.TasksExtension + `":{}}}}`),
		}
	}
	call, start, _ := strings.Cut(r.params.Text("taskId"), ".")
	created, _ := strconv.ParseInt(start, 36, 48) // the call's id alone says whether it exists
	// A client asks at once, and then sleeps. A short wait spares it that sleep for a quick call.
	var wait time.Duration
	if r.method == "tasks/get" && !r.sessionless() {
		wait = min(max(0, taskAfter-time.Since(time.UnixMilli(created))), taskAfter)
	}
	outcome, err := s.backend.Await(ctx, r.client, call, wait)
	if err != nil {
		return task{}, outcome, badParams("no such task: %v", err)
	}
	return task{call, time.UnixMilli(created)}, outcome, nil
}

func (s *Server) awaitEnd(ctx context.Context, client *tool.Client, t task) (tool.Outcome, error) {
	for {
		outcome, err := s.backend.Await(ctx, client, t.call, time.Minute)
		if err != nil || outcome.Status != tool.Pending {
			return outcome, err
		}
		if ctx.Err() != nil {
			return outcome, ctx.Err()
		}
	}
}

func (s *Server) getTask(ctx context.Context, r *request) (mcpwire.Object, error) {
	t, outcome, err := s.findTask(ctx, r)
	if err != nil {
		return nil, err
	}
	state := t.describe(r, outcome)
	if r.sessionless() && state.Text("status") == "completed" {
		state.Set("result", s.toResult(r, outcome).Set("resultType", "complete"))
	} else if d := s.dialogs.get(t.key()); d != nil && outcome.Status == tool.Pending {
		if waiting := d.waiting(); len(waiting) > 0 {
			state.Set("status", "input_required").Set("inputRequests", waiting)
		}
	}
	return state, nil
}

func (s *Server) taskResult(ctx context.Context, r *request) (mcpwire.Object, error) {
	t, _, err := s.findTask(ctx, r)
	if err != nil {
		return nil, err
	}
	outcome, err := s.awaitEnd(ctx, r.client, t)
	if err != nil {
		return nil, err
	}
	result := s.toResult(r, outcome)
	return result.Set("_meta", result.Object("_meta").Set(mcpwire.RelatedTask, mcpwire.Object{}.Set("taskId", t.id()))), nil
}

func (s *Server) updateTask(ctx context.Context, r *request) (mcpwire.Object, error) {
	t, _, err := s.findTask(ctx, r)
	if d := s.dialogs.get(t.key()); err == nil && d != nil {
		d.answer(r.params.Object("inputResponses"))
	}
	return mcpwire.Object{}, err
}

func (s *Server) cancelTask(ctx context.Context, r *request) (mcpwire.Object, error) {
	t, outcome, err := s.findTask(ctx, r)
	if err == nil && outcome.Status == tool.Pending {
		outcome, err = s.backend.Cancel(ctx, r.client, t.call)
	} else if err == nil && !r.sessionless() {
		err = badParams("the task has ended already")
	}
	if err != nil || r.sessionless() {
		return mcpwire.Object{}, err
	}
	return t.describe(r, outcome), nil
}
