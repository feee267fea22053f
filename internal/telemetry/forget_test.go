package telemetry

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"

	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

func TestForgetToolDropsAllOfItsSeriesAndNoOthers(t *testing.T) {
	outcomes := []tool.Outcome{
		{Recovered: true, Truncated: true, Fixes: []string{"a fix"}}, {Replayed: true},
		{Source: tool.FromCache}, {Status: tool.OK, Source: tool.FromStale}, {Status: tool.OK, Source: tool.FromFallback},
		{Status: tool.OK, Source: tool.FromConfirm}, {Status: tool.OK, Rescued: tool.ByRetry},
	}
	for _, failure := range tool.Types {
		for _, state := range []tool.RepairState{tool.RepairRetry, tool.RepairAborted, tool.RepairBlocked, tool.RepairNoSession} {
			outcomes = append(outcomes, tool.Outcome{Type: failure, Repair: &tool.Repair{State: state}})
		}
	}
	telemetry := New(zap.NewNop(), redact.New(), nil, 10)
	for _, name := range []string{"tool_gone", "tool_kept"} {
		telemetry.Retried("api", name, tool.Server)
		for _, o := range outcomes {
			call := telemetry.StartCall(&tool.Call{Client: tool.Anonymous})
			call.Label = name
			call.End(&o, "")
		}
	}
	series := func(name string) int {
		families, _ := telemetry.Registry.Gather()
		return strings.Count(fmt.Sprint(families), name)
	}
	before := series("tool_kept")
	telemetry.ForgetTool("tool_gone")
	if gone, kept := series("tool_gone"), series("tool_kept"); gone != 0 || kept != before || kept == 0 {
		t.Errorf("%d series of the forgotten tool remain, and %d of the other's %d", gone, kept, before)
	}
}
