package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
	"toolproxy/internal/store/calls"
	"toolproxy/internal/tool"
)

const resultToolName = "toolproxy_result"

func init() {
	register(&builtin{
		Tool: tool.Tool{
			Name:   resultToolName,
			Effect: tool.Read,
			Description: "Waits for a call that is still running, or reads more of a result that was too large to show. " +
				"Use it when a reply tells you to. It never runs the call again.",
			InputSchema: jsontext.Value(`{"type":"object","properties":{` +
				`"id":{"type":"string","description":"The id of the earlier call."},` +
				`"path":{"type":"string","description":"A JSON Pointer to one part of the result, such as /items/3."},` +
				`"offset":{"type":"integer","minimum":0,"maximum":2147483647,"description":"How many items, characters or matches to skip."},` +
				`"search":{"type":"string","maxLength":200,"description":"Plain text to find. Gives each match with its path and offset."}` +
				`},"required":["id"],"additionalProperties":false}`),
		},
		offered: offersResults,
		run:     askAboutCall,
		lingers: true,
	})
}

func offersResults(current *snapshot, client *tool.Client) bool {
	for name := range current.collectable {
		if client.May(name) {
			return true
		}
	}
	return false
}

// collectable yields the tools whose calls toolproxy_result may be asked about.
func (s *snapshot) collectable(yield func(name string) bool) {
	for name, t := range s.tools {
		if (t.KeepResults > 0 || t.RespondWithin > 0 || s.collecting[name]) && !yield(name) {
			return
		}
	}
}

// askAboutCall gives a pending call's outcome, or a page of a kept result.
func askAboutCall(ctx context.Context, p *Proxy, c *call) (tool.Outcome, *tool.Failure) {
	var asked tool.Part
	if err := json.Unmarshal(c.arguments.JSON(), &asked); err != nil {
		return tool.Outcome{}, tool.Invalid("offset must be written as a plain whole number")
	}
	ended, pendingErr := p.collect(ctx, c.Client, asked.ID, func(call *calls.Record) time.Duration { return c.waitFor(call.Wait) })
	if ended != nil && (ended.outcome.Status != tool.OK || asked == tool.Part{ID: asked.ID}) {
		return ended.outcome, nil
	}
	ctx, release := context.WithTimeout(ctx, defaultWait) // for memory to read it in
	defer release()
	kept, err := p.kept(ctx, c.Client, asked.ID, ended)
	if err == nil {
		return readPart(kept, asked)
	}
	if err = mostTelling(err, pendingErr); !errors.Is(err, calls.ErrUnavailable) {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	o := tool.Failed(&tool.Failure{Type: tool.Transient, Cause: err.Error()})
	o.ID, o.Tool = c.id, resultToolName
	o.Explain()
	return o, nil
}

func readPart(kept calls.Result, asked tool.Part) (tool.Outcome, *tool.Failure) {
	var a answer
	if kept.IsBinary {
		a.Result.Value, a.keptNotice = result.Body{Bytes: kept.Bytes, MediaType: kept.MediaType}.Value(), binaryNotice(asked.ID)
	} else {
		page, err := result.ReadPage(kept.Bytes, asked, kept.PageSize)
		if err != nil {
			return tool.Outcome{}, tool.Invalid(err.Error())
		}
		if page.Shows != "" {
			a.notice = "This is " + page.Shows + "."
		}
		if a.Result.Value, a.next = page.Value, page.Next; a.next != nil {
			a.CutNotice = readOn(a.next, false)
		} else if asked.Search == "" {
			a.Result.Notice = kept.Notice
		}
	}
	o := succeeded(a)
	o.ID, o.Tool = asked.ID, kept.Tool
	return o, nil
}
