package proxy

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/store/cache"
	"toolproxy/internal/tool"
)

// shape selects from a result and cuts it to size. Doing so within the attempt
// means that a large reply is never held for longer than that.
func shape(ctx context.Context, t *catalog.Tool, r tool.Result) (cache.Entry, *tool.Failure) {
	if t.Select != nil {
		selected, err := t.Select.Apply(ctx, r.Value)
		if err != nil {
			return cache.Entry{}, &tool.Failure{
				Type: tool.Unknown, Delivery: tool.Completed,
				Cause: "the tool's select could not be applied to the reply", Detail: classify.Detail(err.Error()),
			}
		}
		r = tool.Result{Value: selected, Headers: r.Headers, Meta: r.Meta, Notice: sentences(errorsBesideData(r.Value), r.Notice)}
	}
	isLarge := t.MaxResultBytes > 0 && max(len(r.Value), len(r.Content)) > t.MaxResultBytes
	if t.KeepResults > 0 && (isLarge || r.Binary != nil) {
		// It passes the cache whole, so that each call it answers keeps it under its own id.
		r.Uncut = true
		return cache.Entry{Result: r}, nil
	}
	return cut(t, r), nil
}

// errorsBesideData keeps a select from hiding that a reply, such as GraphQL's, is incomplete.
func errorsBesideData(value jsontext.Value) string {
	if value.Kind() != '{' || !bytes.Contains(value, []byte(`"errors"`)) {
		return ""
	}
	var reply struct {
		Errors []jsontext.Value `json:"errors"`
	}
	if json.Unmarshal(value, &reply, tool.ResultOptions) != nil || len(reply.Errors) == 0 {
		return ""
	}
	list, _ := json.Marshal(reply.Errors, tool.ResultOptions) // it was just read
	return "The result may be incomplete, since the reply also holds errors: " + classify.Detail(string(list)) + "."
}

// cut shortens a result whose rest nobody can come back for.
func cut(t *catalog.Tool, r tool.Result) cache.Entry {
	r.MediaType, r.Binary, r.Uncut = "", nil, false
	r, notice := result.CutResult(r, t.MaxResultBytes)
	if notice == "" {
		return cache.Entry{Result: r}
	}
	if strings.Contains(r.Notice, tool.MoreResults) {
		notice += " What was cut is on no later page."
	}
	return cache.Entry{Result: r, CutNotice: notice + " " + adviceOnCut(t)}
}

// sizeArgument matches the usual names of arguments that ask for a smaller result.
var sizeArgument = regexp.MustCompile(`(?i)^\$?(limit|count|top|first|take|head|tail|range|lines|fields|depth|` +
	`(per|items_?per)[_-]?page|page[_-]?(size|len|limit)|(max|num)[_-]?(results|items|count|length|lines|rows|records|chars|bytes|depth))$`)

// adviceOnCut offers only what this tool can do.
func adviceOnCut(t *catalog.Tool) string {
	if t.Effect != tool.Read {
		return "The call did run, so do not repeat it to see the rest."
	}
	schema, _ := jsontree.Parse(t.InputSchema) // nil reads as empty
	names := schema.Get("properties").Names()
	sizes := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !sizeArgument.MatchString(name) })
	switch {
	case len(sizes) > 0:
		return "To miss nothing, ask for less at a time with " + strings.Join(sizes, " or ") + "."
	case len(names) > 0:
		return "The same call would be cut in the same place. Go on with this part, unless other arguments can make the result smaller."
	default:
		return "The same call would be cut in the same place, so go on with this part."
	}
}
