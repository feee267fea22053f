package server

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"toolproxy/api"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/proxy"
	"toolproxy/internal/redact"
	"toolproxy/internal/telemetry"
)

func TestTheAPIDescriptionHasExactlyOurRoutes(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			if !strings.HasPrefix(path, passthroughPrefix) { // it is served before the router
				described = append(described, method+" "+path)
			}
		}
	}
	records := telemetry.New(zap.NewNop(), redact.New(), nil, 1)
	p := proxy.New(&catalog.Catalog{Config: &config.Config{Limits: config.DefaultLimits()}}, proxy.Options{Telemetry: records, Redactor: redact.New()})
	defer p.Close()
	chi.Walk(New(Options{Proxy: p, Telemetry: records}).routes, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		served = append(served, method+" "+path)
		return nil
	})
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) {
		t.Errorf("described: %q\nserved:    %q", described, served)
	}
}

func FuzzParseCallBody(f *testing.F) {
	for _, seed := range []string{`{"tool":"t","arguments":{"a":[1]},"step":1,"deadline":"1s"}`, `{"tool":"t","deadline":1e999}`, `{"session":[`, `[[[[[[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := parseCallBody(data, 4)
		if err != nil && len(err.Error()) > 1000 || err == nil && (body.Tool == "" || body.Deadline < 0) {
			t.Errorf("%+v, %v", body, err)
		}
	})
}
