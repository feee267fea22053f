package classify

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"toolproxy/internal/jsontree"
	_ "toolproxy/internal/testutil/seeded"
	"toolproxy/internal/tool"
)

// sampleMembers has, for each name, values that mean different things.
var sampleMembers = [][]string{
	{"ok", `false`, `true`}, {"success", `0`, `false`}, {"code", `200`, `404`, `429`, `1007`}, {"error_code", `7`, `401`},
	{"status", `"error"`, `"failed"`, `"failure"`, `"IN_PROGRESS"`, `0`, `"INVALID_DAY"`, `503`, `{"code":7,"msg":"Out of credits"}`},
	{"error", `"Invalid API key"`, `{"code":"a","message":"Throttled: 5 per minute","retry_after":3}`, `{"a":["Too many requests per day"],"b":"Wait 2 seconds"}`},
	{"message", `"Limit of 9 calls per day reached"`, `"Try again in 5 seconds"`}, {"detail", `"Rate limit of 2 per second exceeded"`, `{"a":"b"}`},
	{"description", `"Station closed"`, `"Invalid API key"`}, {"type", `"error"`, `"thing"`}, {"Note", `"Out of credits"`},
	{"result", `null`, `false`, `"error"`, `{"status":"failed","error":"Quota exceeded"}`}, {"data", `[]`, `{"message":"No","a":1}`},
	{"prices", `{"error":"Unknown shop","result":null}`}, {"retry_after", `9`}, {"wait", `4`}, {"id", `7`, `0`}, {"jsonrpc", `"2.0"`},
	{"city", `"Oslo"`}, {"lang", `"en"`}, {"a", `1`}, {"b", `2`}, {"hits", `0`}, {"url", `"a"`}, {"up", `false`}, {"rows", `[1]`},
	{"long", `"` + strings.Repeat("x", 5000) + `"`},
}

func shuffled(t *rapid.T, v *jsontree.Value) *jsontree.Value {
	if !v.Is(jsontree.Object) {
		return v
	}
	result := jsontree.NewObject()
	for _, m := range rapid.Permutation(v.Members()).Draw(t, "order") {
		result.Set(m.Name, shuffled(t, m.Value))
	}
	return result
}

func TestTheOrderOfMembersNeverMatters(t *testing.T) {
	summary := func(f *tool.Failure) string {
		if f == nil {
			return "ok"
		}
		return fmt.Sprint(f.Type, f.Wait, f.Rule)
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			body := jsontree.NewObject()
			for _, member := range rapid.SliceOfN(rapid.SampledFrom(sampleMembers), 2, 14).Draw(t, "members") {
				value, _ := jsontree.Parse([]byte(rapid.SampledFrom(member[1:]).Draw(t, "value")))
				body.Set(member[0], value)
			}
			status := rapid.SampledFrom([]int{200, 200, 400, 429}).Draw(t, "status")
			one, other := body.JSON(), shuffled(t, body).JSON()
			a, b := Reply(response(status, string(one)), nil, now), Reply(response(status, string(other)), nil, now)
			if summary(a) != summary(b) {
				t.Fatalf("%s is %s, but %s is %s", one, summary(a), other, summary(b))
			}
		}
	})
}
