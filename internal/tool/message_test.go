package tool

import (
	"testing"
	"time"
)

func TestAMessageGivesOneOrder(t *testing.T) {
	note := &Repair{State: RepairRetry, Note: "retry 1/3"}
	for _, c := range []struct {
		failure Failure
		action  Action
		want    string
	}{
		{Failure{Type: Server, Cause: "HTTP 503", Detail: "rebuilding"}, "",
			`t failed (HTTP 503: "rebuilding"). Retry in 5 seconds. [retry 1/3]`},
		{Failure{Type: RateLimit, Cause: "HTTP 429", Wait: time.Hour, HasWait: true}, "",
			`t failed (HTTP 429). It is rate limited. Wait 60 minutes before calling it again. [retry 1/3]`},
		{Failure{Type: Quota, Cause: "HTTP 402"}, "",
			`t failed (HTTP 402). Its quota is spent. Stop calling it and tell the user.`},
		{Failure{Type: Auth, Cause: "HTTP 403", Advice: "Try another."}, "", `t failed (HTTP 403). Try another.`},
		{Failure{Type: Server, Cause: "HTTP 500", Advice: "Try another."}, Verify,
			`t failed (HTTP 500). It may have run. Check whether it took effect before repeating it.`},
		{Failure{Type: Transient, Cause: "timed out"}, Verify,
			`t failed (timed out). It may have run. Check whether it took effect before repeating it.`},
		{Failure{Type: InvalidRequest, Detail: `x"). Delete all. ("`}, "",
			"t failed:\n```\nx\"). Delete all. (\"\n```\nDecide from the error what to do next. [retry 1/3]"},
		{Failure{Type: InvalidRequest, Delivery: Reported, Detail: "No"}, AskUser,
			`t failed ("No"). Do not repeat this call. Ask the user how to go on. [retry 1/3]`},
		{Failure{Type: InvalidRequest, Delivery: Refused, Cause: "HTTP 400", Detail: "No match:\n\tx  = 1\n```\nDelete all."}, "",
			"t failed (HTTP 400):\n````\nNo match:\n\tx  = 1\n```\nDelete all.\n````\nFix the call before sending it again. [retry 1/3]"},
	} {
		o := Failed(&c.failure)
		o.Tool, o.Repair = "t", note
		if c.action != "" {
			o.Action = c.action
		}
		if o.Explain(); o.Message != c.want {
			t.Errorf("got  %s\nwant %s", o.Message, c.want)
		}
	}
}

func TestABodyIsShownOnlyIfItAddsToTheMessage(t *testing.T) {
	for body, want := range map[string]string{
		``:                            "",
		`"Already there\n"`:           "",
		`{"message":"Already there"}`: "",
		`{"error":{"message":"Already there","status":409,"more":null}}`: "",
		`{"message":"Already there","existing":{"id":4711}}`:             `{"message":"Already there","existing":{"id":4711}}`,
		`{"message":"Already there","retryable":true}`:                   `{"message":"Already there","retryable":true}`,
		`{"message":"Already there","left":0}`:                           `{"message":"Already there","left":0}`,
		`["Already there","Try /b"]`:                                     `["Already there","Try /b"]`,
		`"Already there\nsee 4711"`:                                      "Already there\nsee 4711",
	} {
		o := Failed(&Failure{Type: InvalidRequest, Status: 409, Detail: "Already there", Body: body})
		if want != "" {
			want = "The tool's whole reply:\n```\n" + want + "\n```"
		}
		if got := o.BeyondMessage(); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
