package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/server/vendors"
	"toolproxy/internal/tool"
)

// listWait is how long a list waits, just after the start, for MCP upstreams that are still connecting.
const listWait = 3 * time.Second

type toolList struct {
	Tools []tool.Tool `json:"tools"`
}

func (s *Server) listTools(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	ctx, cancel := context.WithTimeout(r.Context(), listWait)
	defer cancel()
	s.Proxy.AwaitUpstreams(ctx)
	tools, ok := s.requestedTools(w, r, client)
	if !ok {
		return
	}
	if r.URL.Query().Get("format") == "" {
		reply(s, w, http.StatusOK, toolList{tools})
	} else if vendor, ok := s.formatOf(w, r); ok {
		s.send(w, http.StatusOK, vendor.Tools(tools))
	}
}

func (s *Server) formatOf(w http.ResponseWriter, r *http.Request) (vendors.Format, bool) {
	vendor, err := vendors.Lookup(r.URL.Query().Get("format"))
	if err != nil {
		s.refuse(w, http.StatusBadRequest, "Bad request: "+err.Error()+".")
	}
	return vendor, err == nil
}

type batchReply struct {
	Messages     []jsontext.Value `json:"messages"`
	UserMessages []string         `json:"user_messages"`
	// Stop says that the agent's turn should end.
	Stop     bool           `json:"stop"`
	Outcomes []batchOutcome `json:"outcomes"`
}

// batchOutcome is what an agent's code needs of one call. The model's part is in Messages.
type batchOutcome struct {
	ID         string        `json:"id"`
	CallID     string        `json:"call_id,omitzero"` // the vendor's
	Tool       string        `json:"tool,omitzero"`
	Status     tool.Status   `json:"status"`
	Type       tool.Type     `json:"type,omitzero"`
	Action     tool.Action   `json:"action,omitzero"`
	Executed   tool.Executed `json:"executed,omitzero"`
	RetryAfter *float64      `json:"retry_after,omitzero"`
}

func newBatchReply(vendor vendors.Format, calls []vendors.Call, outcomes []tool.Outcome) batchReply {
	answer := batchReply{Messages: vendor.Messages(calls, outcomes)}
	for i, o := range outcomes {
		answer.Outcomes = append(answer.Outcomes, batchOutcome{o.ID, calls[i].ID, o.Tool, o.Status, o.Type, o.Action, o.Executed, o.RetryAfter})
		answer.Stop = answer.Stop || o.Type == tool.Blocked || o.Repair != nil && o.Repair.State == tool.RepairAborted
		if o.UserMessage != "" && !slices.Contains(answer.UserMessages, o.UserMessage) {
			answer.UserMessages = append(answer.UserMessages, o.UserMessage)
		}
	}
	return answer
}

// toolCalls runs the calls in a model's reply as one step.
func (s *Server) toolCalls(w http.ResponseWriter, r *http.Request, client *tool.Client) {
	shared := tool.Call{Step: r.URL.Query().Get("step")}
	vendor, ok := s.formatOf(w, r)
	if !ok || !s.completeCall(w, r, client, &shared) {
		return
	}
	body, lease, ok := s.readBody(w, r)
	if !ok {
		return
	}
	defer lease.Release()
	calls, err := vendor.Calls(body)
	if err != nil {
		s.refuse(w, http.StatusBadRequest, "Bad request: "+err.Error()+".")
		return
	}
	if limit := s.Proxy.Config().Limits.MaxBatchCalls; len(calls) > limit {
		s.refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The reply holds %d calls, over the limit of %d (limits.max_batch_calls). None was run.", len(calls), limit))
		return
	}

	outcomes := s.runBatch(r.Context(), shared, calls)
	// If another call did run, its result must not be lost to a 422.
	if at := slices.IndexFunc(outcomes, func(o tool.Outcome) bool { return o.KeyMismatch }); at >= 0 &&
		!slices.ContainsFunc(outcomes, func(o tool.Outcome) bool { return o.Attempts > 0 && !o.Replayed }) {
		s.replyOutcome(w, &outcomes[at])
		return
	}
	reply(s, w, http.StatusOK, newBatchReply(vendor, calls, outcomes))
}

// runBatch returns an outcome for each call. A repeat is not run, and gets the first copy's.
func (s *Server) runBatch(ctx context.Context, shared tool.Call, calls []vendors.Call) []tool.Outcome {
	maxName := s.Proxy.Config().Limits.MaxIDBytes
	var batch []tool.Call
	for i, written := range calls {
		call := shared
		call.Tool, call.Arguments, call.Refusal = written.Tool[:min(len(written.Tool), maxName)], written.Arguments, written.Refusal
		if call.IdempotencyKey != "" {
			// No header holds a line break, so this is never a caller's own key.
			call.IdempotencyKey, call.KeyNamesReply = fmt.Sprintf("%s\n%d", shared.IdempotencyKey, i), true
		}
		if !written.Repeat {
			batch = append(batch, call)
		}
	}
	outcomes := s.Proxy.InvokeBatch(ctx, batch)
	for i, written := range calls {
		if written.Repeat {
			outcomes = slices.Insert(outcomes, i, outcomes[written.Original])
		}
	}
	return outcomes
}
