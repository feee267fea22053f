package openapi

import (
	"testing"

	"toolproxy/internal/route"
)

func TestWhichOperationsPromiseJSON(t *testing.T) {
	const shared = `components: {responses: {Made: {content: {application/json: {}}}}}`
	for operation, want := range map[string]bool{
		`{responses: {201: {content: {application/json: {}}}}}`:                true,
		`{responses: {201: {$ref: '#/components/responses/Made'}}}`:            true,
		`{produces: [application/json]}`:                                       true,
		`{responses: {200: {content: {application/json: {}, text/html: {}}}}}`: false,
		`{responses: {204: {}, 400: {content: {application/json: {}}}}}`:       false,
	} {
		document, err := load([]byte(`{openapi: 3.0.0, paths: {/a: {post: `+operation+`}}, `+shared+`}`), route.Reserved{}, &files{})
		if err != nil || document.Operations[0].PromisesJSON != want {
			t.Errorf("%s: got %+v, %v", operation, document, err)
		}
	}
}
