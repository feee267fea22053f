package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"toolproxy/internal/suggest"
)

const maxNameLength = 64

var (
	// toolName is what the APIs of all the major models accept.
	toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	unfit    = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

// Underscored replaces each character that a tool's name cannot hold.
func Underscored(name string) string { return unfit.ReplaceAllString(name, "_") }

// FitName makes any name one that a tool can have.
func FitName(name string) string {
	fitted := Underscored(name)
	if fitted == "" || !toolName.MatchString(fitted[:1]) {
		fitted = "_" + fitted
	}
	if len(fitted) > maxNameLength {
		sum := sha256.Sum256([]byte(name))
		suffix := fmt.Sprintf("_%x", sum[:4])
		fitted = fitted[:maxNameLength-len(suffix)] + suffix
	}
	return fitted
}

func isToolName(name string) (string, bool) { return name, toolName.MatchString(name) }

func (v value) fallback(above string) string {
	name := parseAs(v, "", "a tool's name, or off", isToolName)
	if name == "" {
		return above
	}
	v.loader.reads = append(v.loader.reads, Reference{name, v.origin, "a fallback"})
	return name
}

// DidYouMean returns a question to end a message with, if one of the names is near.
func DidYouMean(name string, names []string) string {
	if near, ok := suggest.Likely(name, names); ok {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
