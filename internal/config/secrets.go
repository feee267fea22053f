package config

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/redact"
)

// Secret is a credential that prints masked. Convert it to a string to use it.
type Secret string

func (Secret) String() string               { return redact.Mask }
func (Secret) GoString() string             { return redact.Mask }
func (Secret) MarshalText() ([]byte, error) { return []byte(redact.Mask), nil }

// What is noted here is masked wherever it shows, in results too. So a value
// that plainly is no credential, such as a host name or a folder, is left out.

func (l *loader) keepSecret(text string) {
	if text = strings.TrimSpace(text); len(text) >= redact.MinLength {
		l.secrets = append(l.secrets, text)
	}
}

// secret returns a value that is a credential however it is given.
func (v value) secret() Secret {
	text, ok := v.scalar()
	if text = strings.TrimSpace(text); ok && text == "" {
		v.fail("it is empty")
	}
	v.loader.keepSecret(text)
	v.noteSecrets()
	return Secret(text)
}

// noteSecrets notes the credentials among the variables and secret files inside v.
func (v value) noteSecrets() value {
	v.noteSecretsExcept(func(string) bool { return false })
	return v
}

func (v value) noteSecretsExcept(harmless func(string) bool) { v.noteSecretsAs("", harmless) }

// noteSecretsAs is given v's label: its key, or the argument before it. A part
// for which harmless returns true is left out.
func (v value) noteSecretsAs(label string, harmless func(string) bool) {
	if !v.given() {
		return
	}
	var before string
	for _, m := range v.Children() {
		v.child(m).noteSecretsAs(cmp.Or(m.Name, before, label, "item"), harmless)
		before = m.Value.Scalar()
	}
	if whole, isURL := parseAbsoluteURL(v.text()); isURL {
		v.noteURLSecrets(whole)
		return
	}
	for _, part := range v.loader.outside[v.Value] {
		if u, ok := parseAbsoluteURL(part); ok {
			v.loader.keepURLSecrets(u, part)
		} else if !harmless(part) && (label == "" || !v.isSetting(label, part)) {
			v.loader.keepSecret(part)
			v.loader.keepTokens(part)
		}
	}
}

// isSetting reports whether a part of v is plain words, under no name such as key
// or token. Masking a word such as PLATFORM would spoil each result that holds it.
func (v value) isSetting(label, part string) bool {
	return isPlainWords(part) && !namesSecret(label+" "+v.Written()+" "+part)
}

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|credential|bearer|auth(orization)?([ }:]|$)|_pat\b|\$\{file:`)
	// notSecret finds those letters where they name something else, as in JIRA_PROJECT_KEY.
	notSecret = regexp.MustCompile(`(?i)(project|space|team|board|issue|org|organi[sz]ation|repo|repository|partition|sort|cache|routing)[-_]?key|` +
		`key(cloak|board|word|space)|tokenizer|bypass|compass`)
)

// namesSecret reports whether a variable's or a header's name says that it holds a credential.
func namesSecret(name string) bool {
	return secretName.MatchString(notSecret.ReplaceAllString(name, ""))
}

// keepNamedSecrets keeps the headers or query values whose names say that they are credentials.
func (l *loader) keepNamedSecrets(values map[string][]string) {
	for name, texts := range values {
		if namesSecret(name) {
			l.keepSecret(texts[0])
		}
	}
}

// isPlainWords reports whether text is short, and made of words or numbers in one letter case.
func isPlainWords(text string) bool {
	return !looksRandom(text) || text == strings.ToUpper(text) && !looksRandom(strings.ToLower(text))
}

func parseAbsoluteURL(text string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	return u, err == nil && u.Scheme != "" && u.Host != ""
}

// noteURLSecrets notes the credentials in v, which spells the URL or path u.
func (v value) noteURLSecrets(u *url.URL) {
	password, _ := u.User.Password()
	v.loader.keepSecret(password)
	for _, part := range v.loader.outside[v.Value] {
		part = strings.TrimSpace(part)
		switch {
		case strings.Contains(u.Scheme+"://"+u.Host+"/", part):
			// A scheme, a host or a port.
		case strings.HasPrefix(part, "/") && strings.Contains(u.Path, part), u.Host != "" && strings.Contains(part, u.Host):
			v.loader.keepURLSecrets(u, part)
		default:
			v.loader.keepSecret(part) // as in /bot${TOKEN}/
		}
	}
}

// keepURLSecrets keeps u's password, and its other possible credentials if they
// are inside part, which is the text of one variable.
func (l *loader) keepURLSecrets(u *url.URL, part string) {
	password, hasPassword := u.User.Password()
	l.keepSecret(password)
	pieces := slices.DeleteFunc(strings.Split(u.EscapedPath(), "/"), func(segment string) bool { return !looksRandom(segment) })
	if !hasPassword || password == "" || looksRandom(u.User.Username()) {
		pieces = append(pieces, u.User.Username())
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, text, _ := strings.Cut(pair, "=")
		pieces = append(pieces, text)
	}
	for _, piece := range pieces {
		if strings.Contains(part, piece) {
			l.keepSecret(piece)
			decoded, _ := url.PathUnescape(piece)
			l.keepSecret(decoded)
		}
	}
}

var wordsOrVersion = regexp.MustCompile(`^(([A-Z]?[a-z]+|v?\d{1,4}((alpha|beta)\d*)?)([-_.]|$))*$`)

// looksRandom tells a token in a URL's path from a word, a version or a date.
func looksRandom(segment string) bool {
	return len(segment) >= 16 || !wordsOrVersion.MatchString(segment)
}

var schemeAndToken = regexp.MustCompile(`(?i)\b(bearer|basic|token) +([^\s"',]+)`)

// keepTokens keeps what follows "Bearer" or "Basic", since an upstream that
// echoes a credential tends to leave that word out.
func (l *loader) keepTokens(text string) {
	for _, match := range schemeAndToken.FindAllStringSubmatch(text, -1) {
		l.keepSecret(match[2])
		if pair, err := base64.StdEncoding.DecodeString(match[2]); err == nil && strings.EqualFold(match[1], "basic") {
			user, password, _ := strings.Cut(string(pair), ":")
			if l.keepSecret(password); password == "" || looksRandom(user) {
				l.keepSecret(user) // some APIs take their key as the user's name
			}
		}
	}
}

// isLocalPath reports whether text is a path, or a list with one, that exists or
// whose folder does. Its looks would not do, since a token may start with a slash.
func (l *loader) isLocalPath(text string) bool {
	exists := func(path string) bool {
		_, err := os.Stat(l.resolve(path))
		return err == nil
	}
	return slices.ContainsFunc(filepath.SplitList(text), func(path string) bool {
		parent := filepath.Dir(path)
		return path != "" && exists(path) || parent != filepath.Dir(parent) && exists(parent)
	})
}
