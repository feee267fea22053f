package mcpclient

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	plainArgument = regexp.MustCompile(`^[\w#$*+./:?@\\-]+$`)
	beforeQuote   = regexp.MustCompile(`(\\*)("|$)`)
)

// batchCommandLine returns the Windows command line that runs a .cmd or .bat file,
// such as npx. Only cmd.exe can run one, and it reads the line by rules of its own,
// under which the usual quoting would let an argument split or start a command.
func batchCommandLine(script string, args []string) (string, error) {
	var words []string
	for i, word := range slices.Concat([]string{script}, args) {
		if strings.ContainsAny(word, "\r\n") {
			return "", errors.New("a .cmd or .bat file cannot take an argument with a line break")
		}
		if i == 0 || !plainArgument.MatchString(word) {
			// A quote is doubled, and so is each backslash before one.
			word = `"` + beforeQuote.ReplaceAllString(word, "$1$1$2$2") + `"`
			// Nothing escapes a percent sign, but an empty expansion after it keeps it from starting one.
			word = strings.ReplaceAll(word, "%", "%%cd:~,%")
		}
		words = append(words, word)
	}
	return `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`, nil
}
