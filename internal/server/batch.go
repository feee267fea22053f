package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/server/vendors"
	"toolproxy/internal/tool"
)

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
func (s *Server) toolCalls(w http.ResponseWriter, r *http.Request, client *tool.Client) *refusal {
	query := r.URL.Query()
	vendor, err := vendors.Lookup(query.Get("format"))
	if err != nil {
		return badRequest(err)
	}
	shared := tool.Call{Step: query.Get("step")}
	if refused := s.completeCall(r, client, &shared); refused != nil {
		return refused
	}
	body, lease, refused := s.readBody(r)
	if refused != nil {
		return refused
	}
	defer lease.Release()
	calls, err := vendor.Calls(body)
	if err != nil {
		return badRequest(err)
	}
	if limit := s.limits().MaxBatchCalls; len(calls) > limit {
		return refuse(http.StatusRequestEntityTooLarge, "The reply holds %d calls, over the limit of %d (limits.max_batch_calls). None was run.", len(calls), limit)
	}

	outcomes := s.runBatch(r.Context(), shared, calls)
	// If another call did run, its result must not be lost to a 422.
	anyRan := slices.ContainsFunc(outcomes, func(o tool.Outcome) bool { return o.Attempts > 0 && !o.Replayed })
	if at := slices.IndexFunc(outcomes, func(o tool.Outcome) bool { return o.KeyMismatch }); at >= 0 && !anyRan {
		return s.sendOutcome(w, http.StatusUnprocessableEntity, &outcomes[at])
	}
	return s.sendJSON(w, newBatchReply(vendor, calls, outcomes))
}

// runBatch returns an outcome for each call. A repeat is not run, and gets the first copy's.
func (s *Server) runBatch(ctx context.Context, shared tool.Call, calls []vendors.Call) []tool.Outcome {
	maxName := s.limits().MaxIDBytes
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
