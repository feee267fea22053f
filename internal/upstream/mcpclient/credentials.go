package mcpclient

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

// maxRotatedSecrets is how many of a user's earlier secrets stay masked, since
// their server may still quote them.
const maxRotatedSecrets = 32

// credentials are what a connection's requests are sent with: the config's, and
// those that came with its user's request.
type credentials struct {
	config   *config.Upstream // with each ${header:NAME} filled in
	values   string           // of those headers, to tell when they change
	secrets  []string
	redactor *redact.Redactor
	// refused says that the server last answered them with a 401. The proxy then
	// makes no request of its own with them, which could get its address banned.
	refused atomic.Bool
}

// credentialsOf returns a caller's credentials, which are last if they have not changed. last may be nil.
func (p *Pool) credentialsOf(caller *tool.Client, last *credentials) (*credentials, *tool.Failure) {
	if !p.config.ActsForUsers() {
		return p.configured, nil
	}
	values, _ := p.callerValues(caller)
	if last != nil && last.values == values {
		return last, nil
	}
	own, lacking := p.config.ForCaller(caller)
	if lacking != nil {
		return nil, lacking
	}
	secrets := config.CallerSecrets(caller)
	if last != nil {
		secrets = slices.Concat(secrets, last.secrets[:min(len(last.secrets), maxRotatedSecrets)])
	}
	return &credentials{config: own, values: values, secrets: secrets, redactor: p.options.Redactor.With(secrets...)}, nil
}

// callerValues joins the headers that the upstream takes from a caller, and reports whether all are there.
func (p *Pool) callerValues(caller *tool.Client) (_ string, complete bool) {
	var values []string
	for _, name := range p.config.CallerHeaders {
		values = append(values, caller.Credentials[name])
	}
	return strings.Join(values, "\n"), !slices.Contains(values, "")
}

// redact returns a server's JSON with credentials masked, in a form that a strict
// reader takes. JavaScript sends half of a surrogate pair when it cuts through an emoji.
func (c *credentials) redact(raw []byte) jsontext.Value {
	if len(raw) == 0 {
		return nil
	}
	return result.Body{Bytes: c.redactor.JSON(raw), IsText: true, MediaType: "application/json"}.Value()
}
