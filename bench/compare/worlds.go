package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// compareWorlds plays generated worlds. They need the virtual clock, which only a test has.
func compareWorlds(args []string) error {
	test := exec.Command("go", "test", "-v", "-count=1", "-timeout=1h", "-run=^TestGeneratedWorlds$", "toolproxy/internal/proxy")
	test.Env = append(os.Environ(), "TOOLPROXY_WORLDS="+cmp.Or(strings.Join(args, ""), "1000"))
	output, err := test.CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if !strings.HasPrefix(line, "=== ") && !strings.Contains(line, "--- PASS") {
			fmt.Print(line)
		}
	}
	return err
}
