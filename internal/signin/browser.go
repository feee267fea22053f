package signin

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// OpenBrowser starts the first browser that exists: those in $BROWSER, then the
// system's. No shell sees the address, and the browser gets none of our streams.
func OpenBrowser(address string) (started bool) {
	for _, words := range browserCommands(os.Getenv("BROWSER"), address) {
		if command := exec.Command(words[0], words[1:]...); command.Start() == nil {
			go func() { _ = command.Wait() }() // the printed address serves if it fails
			return true
		}
	}
	return false
}

// browserCommands reads $BROWSER as other programs do: a list like $PATH, of
// commands in which %s may stand for the address.
func browserCommands(setting, address string) (commands [][]string) {
	for _, entry := range filepath.SplitList(setting) {
		words := strings.Fields(entry)
		if _, err := exec.LookPath(entry); err == nil { // a path with spaces
			words = []string{entry}
		}
		if at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "%s") }); at > 0 {
			words[at] = strings.Replace(strings.Trim(words[at], `"'`), "%s", address, 1)
			commands = append(commands, words)
		} else if len(words) > 0 {
			commands = append(commands, append(words, address))
		}
	}
	switch runtime.GOOS {
	case "darwin":
		return append(commands, []string{"open", address})
	case "windows":
		return append(commands, []string{"rundll32", "url.dll,FileProtocolHandler", address})
	}
	return append(commands, []string{"xdg-open", address})
}
