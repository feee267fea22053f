package jq

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestDecodingAgreesWithTheStandardLibrary(t *testing.T) {
	for _, text := range []string{`null`, `[]`, `{}`, `"a\u00e9"`, `{"a":[1.50,-2e400,true,false,null,{"b":[[]]}],"a\n":"x"}`, `{"a":1,"a":2.0}`, `[-0,123456789012345678901]`, `[1,`, `{"a"`} {
		var want any
		standard := json.NewDecoder(strings.NewReader(text))
		standard.UseNumber()
		wantErr := standard.Decode(&want)
		got, err := Decode(t.Context(), []byte(text))
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v; want %#v, %v", text, got, err, want, wantErr)
		}
	}
}

func TestDecodingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Decode(ctx, []byte("["+strings.Repeat("0,", 2*valuesBetweenChecks)+"0]")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
