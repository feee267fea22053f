package telemetry

import (
	"io"
	"testing"

	"go.uber.org/zap"

	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

func BenchmarkCall(b *testing.B) {
	log, queue := NewLog(io.Discard, zap.InfoLevel, redact.New())
	defer queue.Stop()
	telemetry := New(log, redact.New(), nil, 10)
	request, outcome := tool.Call{Client: tool.Anonymous, Session: "s"}, tool.Outcome{ID: "c_1", Tool: "get", Status: tool.OK, Attempts: 1}
	b.ReportAllocs()
	for b.Loop() {
		call := telemetry.StartCall(&request)
		attempt := call.StartAttempt("api", 1)
		attempt.End(nil, false)
		call.End(&outcome, "")
	}
}
