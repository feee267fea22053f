package classify

import (
	"testing"

	"toolproxy/internal/tool"
)

// casesIn2xx pairs each kind of failure in a 2xx with a good reply that is much like it.
var casesIn2xx = []struct {
	kind     string
	failure  string
	want     tool.Type
	nearMiss string
}{
	{"details, not a scan's findings", `{"ok":false,"issues":[{"message":"No"}]}`, tool.InvalidRequest, `{"ok":false,"issues":[{"message":"No"}],"org":{"a":1}}`},
	{"a reason in place of the data", `{"success":false,"data":"No such shop"}`, tool.InvalidRequest, `{"success":true,"data":"No such shop"}`},
	{"a dead key, not news of one", `{"code":1000,"message":"API key is invalid"}`, tool.Auth, `{"code":1000,"message":"API key rotated"}`},
	{"a 200 inside an error", `{"status":"error","code":200,"message":"No"}`, tool.InvalidRequest, `{"status":"error","success":true,"message":"No"}`},
}

func TestFailuresIn2xx(t *testing.T) {
	for _, c := range casesIn2xx {
		if f := Reply(response(200, c.failure), nil, now); typeOf(f) != c.want {
			t.Errorf("%s: got %+v, want %s", c.kind, f, c.want)
		}
		if f := Reply(response(200, c.nearMiss), nil, now); f != nil {
			t.Errorf("%s: the near miss gave %+v", c.kind, f)
		}
	}
}

func TestOnlyAPlainFailureOutweighsA202(t *testing.T) {
	for body, want := range map[string]tool.Type{`{"code":7,"message":"Missing rows are skipped"}`: good, `{"ok":false}`: tool.InvalidRequest} {
		if got := typeOf(Reply(response(202, body), nil, now)); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func Test2xx(t *testing.T) {
	for want, bodies := range map[tool.Type][]string{
		tool.InvalidRequest: {
			`{"ok":false}`, `{"error":"No such city"}`, `{"error":"No","details":[{"field":"a"}]}`, " {\r\n\"Success\": \"False\", \"Message\": \"No\"}",
			`{"status":"error","message":"Bad date"}`, `{"code":404,"message":"No such city"}`, `{"errcode":7,"errmsg":"no"}`,
			`{"data":{"a":null},"errors":[{"message":"No a"}]}`, `{"id":1,"jsonrpc":"2.0","error":{"code":-32601}}`,
			`{"Response":{"Error":{"Code":"NoSuchZone"},"RequestId":"a"}}`,
			`<?xml version="1.0"?><rsp stat="fail"><err msg="No"/></rsp>`,
			`{"json":{"errors":[["NO_NAME","No"]]}}`,
			`{"success":false,"data":{"message":"No"}}`, `{"client_request_id":"a","status":"error","message":"No"}`,
			`{"Response":"Error","Message":"No","Type":2}`, `{"success":0,"error":"No"}`, `{"success":false,"reasons":[{"message":"No"}]}`,
			`{"error_response":{"code":15,"msg":"No"}}`,
			`<ows:ExceptionReport><ows:Exception/></ows:ExceptionReport>`,
		},
		tool.Auth:      {`{"code":10003,"msg":"Invalid API key"}`, `{"success":false,"statusCode":401}`},
		tool.RateLimit: {`{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"text":"Throttled"}]}}`},
		tool.Quota:     {`{"Information":"The limit is 25 requests per day."}`, `{"errors":{"plan":"Out of credits"},"paging":{"a":1},"response":[]}`},
		good: {
			``, `null`, `"error"`, `Error: rate limit exceeded`, `<html><h1>Error</h1></html>`, `[{"error":"rate limit exceeded"}]`,
			`{"error":null}`, `{"error":false}`, `{"error":""}`, `{"errors":[ ]}`, `{"error":0.03}`, `{"errors":3}`, `{"error":"none"}`,
			`{"error":{"code":"ok","message":""}}`, `{"errors":{"total":0}}`, `{"errcode":0,"errmsg":"ok"}`, `{"code":1,"msg":"Saved"}`,
			`{"id":7,"status":"error","error":"rate limit exceeded"}`, `{"job_id":"a","success":false}`, `{"status":"failed"}`,
			`{"status":"failed","error":"out of memory"}`, `{"task":"export","status":"failed","error":"quota exceeded"}`,
			`{"status":"completed","error":"rate limit exceeded"}`,
			`{"valid":false,"errors":["too short"]}`, `{"ok":false,"checks":{"db":"down"}}`, `{"success":true,"error":"late"}`,
			`{"data":{"a":[]},"errors":[{"message":"Throttled"}]}`, `{"errors":true,"items":[{}]}`, `{"result":{"error":"no"}}`,
			`{"message":"Rate limit exceeded"}`, `{"note":"Rate limit exceeded"}`, `{"status":"revoked","message":"API key revoked"}`,
			`{"level":"error","message":"Invalid API key"}`, `{"url":"https://example.com","status":404,"message":"Not Found"}`,
			`{"result":false}`, `{"code":102,"msg":"The export is still running. Wait 5 seconds"}`, `{"code":1,"msg":"API key revoked successfully"}`, `{"status":"in_progress","message":"2 files failed"}`,
			`{"status":"error","error":"No audio","file":"a.mp3","language":"en"}`, `{"title":"Error handling","status":404}`,
			`{"code":"I50.9","description":"Heart failure"}`, `{"code":404,"description":"Not Found"}`, `{"input":{"a":1},"error":"No audio"}`,
			`{"text":"\",\"error\":\"no"}`, `{"error":"no"} and more`, `<errors></errors>`, `<log><error>no</error></log>`,
			`[{"error":{"code":1}},{"id":2}]`, `[{"error":{"code":1},"row":2}]`, `ERROR 2030-05-01 DISK FULL`, `{"job":{"error":"Invalid API key"}}`,
			`{"success":false,"data":{"passed":3,"message":"No"}}`, `{"request_job_id":"a","status":"error","message":"No"}`,
			`{"result":"error"}`, `{"success":0,"skipped":2}`, `{"state":"FAILED","error":"Quota exceeded"}`, `{"code":1,"msg":"API key deleted"}`,
			`{"errors":[{"id":5,"created_at":1,"message":"Invalid API key"}]}`, `{"errors":["Out of credits"],"response":[1]}`,
			`{"errors":[1,0,3]}`, `{"status":"partial_success","message":"Rate limit reached"}`, `<Response><Error>0</Error><N>5</N></Response>`,
			`<JobResponse><Status>Error</Status><JobId>3</JobId></JobResponse>`,
			`{"city":"Oslo","description":"Station closed","status":"closed"}`, `{"last_reply":{"code":7,"message":"Unknown shop"}}`,
			`{"url":"a","response":{"code":404,"message":"No"}}`, `{"result":{"status":"failed","error":"Quota exceeded"}}`,
			`{"prices":{"error":"Unknown shop"}}`, `{"messages":[{"status":"9","error":"Quota exceeded"},{"status":"0"}]}`,
			`{"id":"a","status":{"code":7,"msg":"Insufficient balance"}}`, `{"error":{"code":"a","info":"Unknown page"},"linked":false}`,
			`{"error":{"code":"a","info":"Timed out"},"url":"b"}`, `{"ok":false,"error":"No audio","a":1,"b":2,"c":3,"d":4}`,
			`{"url":"a","title":"Not Found","status":404}`, `{"status":"NO_ROUTES","routes":[]}`,
			`{"code":20017,"msg":"Sold out"}`, `{"code":"40490","description":"Failed biopsy"}`,
			`{"type":"error","text":"Not enough credit"}`, `{"header":{"success":false},"rows":[1]}`,
			`<MapResponse><status>NO_WAY</status><message>No roads here</message></MapResponse>`, `{"success":0,"message":"Nothing to send"}`,
			`{"status":0,"message":"Token revoked"}`, `{"status":"failed","message":"Missing audio track"}`,
			`{"result":null,"error":{"message":"No"},"id":1}`, `[{"jsonrpc":"2.0","id":1,"error":{"code":-32601}},{"id":2}]`,
			`{"message":"You have reached 80% of your daily limit"}`, `Invalid API key errors are logged`,
			"ERR: 12, Unknown sender\nERR: 13, Disk full", `status=ok&reason=error`,
			"data: {\"text\":\"a\"}\n\ndata: {\"error\":\"Overloaded\"}\n\n", `<reply><code>300</code><detail>Done</detail></reply>`,
			`<Response><A><Error><Code>Invalid</Code></Error></A><A>b</A></Response>`,
		},
	} {
		for _, body := range bodies {
			if f := Reply(response(200, body), nil, now); typeOf(f) != want {
				t.Errorf("%s: got %+v, want %s", body, f, want)
			}
		}
	}
}
