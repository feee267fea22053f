package proxy

import (
	"time"

	"toolproxy/internal/arguments"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// call is a tool.Call on its way through the proxy.
type call struct {
	tool.Call
	id        string
	proxy     *Proxy
	catalog   *snapshot
	telemetry telemetry.Call
	redactor  *redact.Redactor // it knows the credentials that came with the call, too

	entry          *entry // nil if there is no such tool
	deadline       time.Time
	callerDeadline bool // the deadline is the caller's, and shorter than the tool's

	isFallback bool // it stands in for another tool's call

	parsed    bool
	arguments arguments.Arguments // as the model sent them, mended
	fixes     []string
	request   upstream.Request
	key       keyClaim

	rule string // what classified its failure
}

func (p *Proxy) begin(request tool.Call) *call {
	return &call{
		Call: request, id: tool.NewID(), proxy: p, catalog: p.catalog.Load(),
		telemetry: p.telemetry.StartCall(&request), redactor: p.RedactorFor(request.Client),
	}
}

// RedactorFor masks the config's credentials, and those that came with a caller's request.
func (p *Proxy) RedactorFor(caller *tool.Client) *redact.Redactor {
	if len(caller.Credentials) == 0 {
		return p.redactor
	}
	return p.redactor.With(config.CallerSecrets(caller)...)
}

func (c *call) end(outcome *tool.Outcome) { c.telemetry.End(outcome, c.rule) }
