package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/classify"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// bodyRefusals are the statuses with which a server asks for a body.
var bodyRefusals = []int{http.StatusBadRequest, http.StatusLengthRequired, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity}

// read turns a reply into a result or a failure.
func (r *httpRequest) read(ctx context.Context, reply *http.Response) (tool.Result, *tool.Failure) {
	defer reply.Body.Close()
	succeeded := reply.StatusCode/100 == 2
	if reply.StatusCode == http.StatusSeeOther && r.tool.Effect != tool.Read {
		// The write is done, and the location says where to look.
		return tool.Result{Value: locationValue(r.location(reply)), Headers: r.resultHeaders(reply.Header)}, nil
	}
	raw, err := r.readBody(ctx, reply, succeeded)
	if err != nil && succeeded {
		return tool.Result{}, r.unusable(err, reply.StatusCode)
	}
	// A failure's status stands even if its body broke off. Masking comes before
	// any cut, which could leave half a credential.
	redactor, contentType := r.api.options.Redactor, reply.Header.Get("Content-Type")
	body := result.DecodeBody(raw, contentType)
	body.Bytes = redactor.JSON(body.Bytes)
	response := classify.Response{Status: reply.StatusCode, Header: reply.Header, Body: body.Bytes, Arguments: r.arguments}
	if failure := upstream.ReplyFailure(response, r.tool.Errors, redactor); failure != nil {
		if r.body == nil && r.tool.Route.OptionalBody && failure.Type == tool.InvalidRequest && slices.Contains(bodyRefusals, failure.Status) {
			failure.Cause += r.missingBody()
		}
		return tool.Result{}, failure
	}
	answer := body.Result()
	if reply.ContentLength < 0 && (answer.Value.Kind() == '"' || !body.IsText) && isCutOffJSON(body.Bytes, contentType) {
		return tool.Result{}, r.unusable(io.ErrUnexpectedEOF, reply.StatusCode)
	}
	r.remark(&answer, reply, body)
	return answer, nil
}

// missingBody names the arguments of a body that the upstream may have wanted
// after all. Documents often forget to mark a body as required.
func (r *httpRequest) missingBody() string {
	schema, _ := jsontree.Parse(r.tool.InputSchema)
	var needed []string
	for _, m := range schema.Get("dependentRequired").Members() {
		needed = append(needed, m.Value.Strings()...)
	}
	if needed != nil {
		slices.Sort(needed)
		return fmt.Sprintf(" to a request with no body; a body requires %.200s", strings.Join(slices.Compact(needed), ", "))
	}
	if fields := r.tool.Route.BodyArguments(schema.Get("properties").Names()); fields != nil {
		return fmt.Sprintf(" to a request with no body; a body is made of %.200s", strings.Join(fields, ", "))
	}
	return ""
}

func (r *httpRequest) readBody(ctx context.Context, reply *http.Response, succeeded bool) ([]byte, error) {
	if reply.ContentLength == 0 || r.method == http.MethodHead {
		return nil, nil
	}
	source, declared, err := decompressed(reply, reply.Body)
	if err != nil {
		return nil, err
	}
	limit := r.api.options.MaxReplyBytes()
	if !succeeded { // the start of a failure is better than none of it
		source, declared = io.LimitReader(source, limit), min(declared, limit)
	}
	read := r.api.options.Replies.ReadRaw
	if r.tool.Select != nil || len(r.tool.Errors) > 0 { // jq works on Go values
		read = r.api.options.Replies.Read
	}
	body, lease, err := read(ctx, source, declared, limit)
	if lease.Held() {
		context.AfterFunc(ctx, lease.Release)
	}
	return body, err
}

// isCutOffJSON reports whether JSON stops in the middle. In a reply with no length,
// that may be the only sign of a lost connection.
func isCutOffJSON(body []byte, contentType string) bool {
	kind := jsontext.Value(body).Kind()
	if !strings.Contains(strings.ToLower(contentType), "json") && (contentType != "" || kind != '{' && kind != '[') {
		return false
	}
	values := jsontext.NewDecoder(bytes.NewBuffer(body), tool.ResultOptions)
	for { // a stream of JSON lines has several
		if err := values.SkipValue(); err != nil {
			return errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

// unusable is the failure of a successful reply whose body could not be had.
func (r *httpRequest) unusable(err error, status int) *tool.Failure {
	failure := &tool.Failure{Type: tool.Unknown, Delivery: tool.Completed}
	switch {
	case errors.Is(err, buffer.ErrTooLarge):
		failure.Cause = fmt.Sprintf("the reply is over the limit of %d bytes, limits.max_reply_bytes", r.api.options.MaxReplyBytes())
	case errors.Is(err, buffer.ErrNoRoom):
		failure = upstream.NoRoom(tool.Completed)
	case errors.Is(err, errEncoding):
		failure.Cause = errEncoding.Error()
	default:
		// The lost part might have told of a failure, so a write stays uncertain.
		failure = classify.Network(err, true)
	}
	failure.Status = status
	return failure
}
