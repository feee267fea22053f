package httpapi

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

// remark adds to a result what its reply says outside the body.
func (r *httpRequest) remark(answer *tool.Result, reply *http.Response, body result.Body) {
	var notices []string
	if reply.StatusCode == http.StatusAccepted {
		notices = append(notices, "The request was only accepted (HTTP 202), and has not finished yet.")
	}
	switch location, isEmpty := r.location(reply), answer.Value.Kind() == 'n'; {
	case location == "":
	case isEmpty && r.tool.Select == nil && reply.StatusCode != http.StatusAccepted:
		answer.Value = locationValue(location)
	case isEmpty, reply.StatusCode == http.StatusAccepted, reply.StatusCode == http.StatusCreated && !bytes.Contains(body.Bytes, []byte(location)):
		notices = append(notices, fmt.Sprintf("Its location is %q.", location))
	}
	if r.tool.PromisesJSON && answer.Value.Kind() == '"' &&
		(strings.Contains(body.MediaType, "html") || strings.HasPrefix(http.DetectContentType(body.Bytes), "text/html")) {
		notices = append(notices, "The reply is an HTML page, though the API's document promises JSON. It may be a sign-in page, so the call may have had no effect.")
	}
	if paging := r.pagingNotice(reply); paging != "" {
		notices = append(notices, paging)
	}
	answer.Headers, answer.Notice = r.resultHeaders(reply.Header), strings.Join(notices, " ")
}

// location is where a reply says that its outcome can be found, masked.
func (r *httpRequest) location(reply *http.Response) string {
	location := cmp.Or(reply.Header.Get("Location"), reply.Header.Get("Operation-Location"))
	return tool.BothEnds(r.api.options.Redactor.String(location), tool.MaxAddress)
}

func locationValue(location string) []byte {
	return jsontree.NewObject().Set("location", jsontree.NewString(location)).JSON()
}

func (r *httpRequest) resultHeaders(header http.Header) map[string]string {
	if len(r.tool.ResultHeaders) == 0 {
		return nil
	}
	headers := map[string]string{}
	for _, name := range r.tool.ResultHeaders {
		if values := header.Values(name); len(values) > 0 {
			headers[name] = strings.ToValidUTF8(r.api.options.Redactor.String(strings.Join(values, ", ")), "\uFFFD")
		}
	}
	return headers
}
