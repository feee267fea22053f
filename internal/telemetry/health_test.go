package telemetry

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolproxy/internal/tool"
)

// play runs a script such as "a:500 b:200 10s", with a second between attempts.
func play(h *Health, script string) {
	types := map[int]tool.Type{500: tool.Server, 401: tool.Auth, 404: tool.InvalidRequest}
	for step := range strings.FieldsSeq(script) {
		name, reply, _ := strings.Cut(step, ":")
		status, _ := strconv.Atoi(reply)
		pause, err := time.ParseDuration(step)
		switch {
		case err == nil:
			time.Sleep(pause)
			continue
		case reply == "hang":
			h.Abandoned(name, time.Now())
		case status == 200:
			h.Count(name, nil)
		default:
			h.Count(name, &tool.Failure{Type: types[status], Status: status})
		}
		time.Sleep(time.Second)
	}
}

func TestHealth(t *testing.T) {
	for _, test := range []struct {
		name, script string
		want         Condition
		failing      string // each tool, and the second at which it began to fail
	}{
		{"no attempt", "", Untried, ""},
		{"a success", "a:200", Working, ""},
		{"one tool fails beside another", "b:200 a:500 b:200 a:500 b:200", Failing, "a@1"},
		{"a mistake does not end a fault", "a:401 a:404 a:401", Failing, "a@0"},
		{"it recovers", "a:500 a:500 a:200", Recovered, ""},
		{"it recovered long ago", "a:500 a:200 6m", Working, ""},
		{"one call shows the end of an outage", "a:500 b:500 c:500 b:200", Recovered, ""},
		{"a tool stays down after an outage", "a:500 b:500 b:200 a:500", Failing, "a@0"},
		{"a tool fails anew long after an outage", "a:500 b:500 b:200 6m a:500", Failing, "a@363"},
		{"another fault outlasts an outage", "a:401 b:500 b:200", Failing, "a@0"},
		{"an older fault outlasts an outage", "a:500 b:200 b:500 a:500 b:200", Failing, "a@0"},
		{"failures come and go", "a:500 a:200 a:500", Unsteady, "a@2"},
		{"and go", "a:500 a:200 a:500 a:200", Unsteady, ""},
		{"and stay", "a:500 a:200 a:500 10s a:500", Failing, "a@2"},
		{"it failed when last tried", "a:200 a:500 6m", Unproven, "a@1"},
		{"it failed when last tried, long ago", "a:200 a:500 2h", Unproven, ""},
		{"only 404", "a:404", Unproven, ""},
		{"one mistake", "a:200 a:404", Working, ""},
		{"callers give up", "a:200 a:hang a:hang a:hang", Unproven, ""},
		{"and then it answers", "a:hang a:hang a:hang a:200", Working, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h, start := &Health{}, time.Now()
				play(h, test.script)
				status := h.Status()
				var failing []string
				for _, f := range status.FailingTools {
					failing = append(failing, fmt.Sprint(f.Tool, "@", f.Since.Sub(start).Seconds()))
				}
				if got := strings.Join(failing, " "); status.Condition != test.want || got != test.failing {
					t.Errorf("got %s with %q, want %s with %q", status.Condition, got, test.want, test.failing)
				}
			})
		})
	}
}
