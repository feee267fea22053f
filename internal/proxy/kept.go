package proxy

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/result"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

// keep stores the whole of an uncut result under the call's id, and leaves its
// first page in the answer.
func (c *call) keep(a answer) answer {
	r, t := a.Result, c.entry
	if !r.Uncut {
		return a
	}
	kept := calls.Result{MediaType: r.MediaType, Tool: c.Tool, Write: t.Effect != tool.Read, PageSize: t.MaxResultBytes, Notice: r.Notice}
	// A fallback's result, or one cached before a reload, may be uncut for a tool that keeps nothing.
	store := func() bool { return t.KeepResults > 0 && c.proxy.calls.Keep(c.Client, c.id, kept, t.KeepResults) }

	if r.Binary != nil {
		if kept.Bytes, kept.IsBinary = r.Binary, true; store() {
			a.keptNotice = binaryNotice(c.id)
		}
	} else if first, page, whole := result.FirstPage(c.id, r, t.MaxResultBytes); page.Next != nil {
		if kept.Bytes = whole; store() {
			a.Result, a.next = first, page.Next
			a.CutNotice = "The result is too large to show at once: this is " + page.Shows + ". " + readOn(a.next, strings.Contains(r.Notice, tool.MoreResults))
			return a
		}
	}
	shortened := cut(t.Tool, r)
	a.Result, a.CutNotice = shortened.Result, shortened.CutNotice
	return a
}

func binaryNotice(id string) string {
	return "Its bytes are kept under the id " + id + ", and code can download them from GET /v1/calls/" + id + "/result."
}

func readOn(next *tool.Part, upstreamHasMore bool) string {
	when := "To read on"
	if upstreamHasMore {
		when = "To read on, before any later page"
	}
	return when + ", " + callResultTool(*next) + "."
}

func callResultTool(part tool.Part) string {
	arguments, _ := json.Marshal(part, tool.ResultOptions) // strings and a number always encode
	return "call " + resultToolName + " with " + string(arguments)
}

// kept returns the whole result of a client's call, and holds memory for it until
// ctx ends. For a call that was pending, ended is its outcome.
func (p *Proxy) kept(ctx context.Context, client *tool.Client, id string, ended *collected) (calls.Result, error) {
	hold := p.upstreamOptions.Replies.Hold(ctx)
	kept, err := p.calls.Result(client, id, func(bytes int64) bool {
		return hold.Cover(2 * bytes) // as stored, and as read
	})
	if errors.Is(err, calls.ErrUnknown) && ended != nil && !ended.outcome.Truncated {
		return calls.Result{Bytes: ended.outcome.Result, Tool: ended.call.Tool, PageSize: ended.call.PageSize}, nil
	}
	return kept, err
}

// Download returns the whole body of a client's call. If there is none because
// the call is still running, or has failed, it returns the outcome instead.
// The errors are those of package calls. Ctx must end once the body is used.
func (p *Proxy) Download(ctx context.Context, client *tool.Client, id string) (result.Body, *tool.Outcome, error) {
	ended, pendingErr := p.collect(ctx, client, id, func(*calls.Record) time.Duration { return 0 })
	if ended != nil && ended.outcome.Status != tool.OK {
		return result.Body{}, &ended.outcome, nil
	}
	kept, err := p.kept(ctx, client, id, ended)
	switch {
	case err != nil:
		return result.Body{}, nil, mostTelling(err, pendingErr)
	case kept.IsBinary:
		return result.Body{Bytes: kept.Bytes, MediaType: kept.MediaType}, nil, nil
	default:
		return result.BodyOf(kept.Bytes, kept.MediaType), nil, nil
	}
}

// mostTelling prefers the error of the look-up that knew the id.
func mostTelling(keptErr, pendingErr error) error {
	if errors.Is(keptErr, calls.ErrUnknown) && pendingErr != nil {
		return pendingErr
	}
	return keptErr
}

// keptFile gives an earlier call's result to this one, as a file to upload.
func (c *call) keptFile(id string) (data []byte, mediaType string, err error) {
	ctx, cancel := c.untilDeadline(context.Background())
	defer cancel()
	body, outcome, err := c.proxy.Download(ctx, c.Client, id)
	if outcome != nil {
		err = errors.New("the call with this id has no result: its status is " + string(outcome.Status))
	}
	return body.Bytes, body.MediaType, err
}
