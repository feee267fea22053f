package config

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "toolproxy/internal/testutil/seeded"
)

func TestFitName(t *testing.T) {
	long := strings.Repeat("a", 70)
	for name, want := range map[string]string{"issues/list-all": "issues_list-all", "größe": "gr__e", "2fa": "_2fa", "": "_", long[:64]: long[:64], long: long[:55] + "_6bd5e503"} {
		equal(t, name, FitName(name), want)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "name")
		if got := FitName(name); !toolName.MatchString(got) || FitName(got) != got || FitName(long+name) == FitName(long+name+"x") {
			t.Fatalf("FitName(%q) = %q", name, got)
		}
	})
}
