// Command stress loads the built toolproxy far past its usual size, and checks
// that its CPU time and memory stay in bounds. docs/performance.md has the figures.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"toolproxy/bench/rig"
)

const usage = `usage: go run ./bench/stress MEASURE

  scale [PART...]   growth with size; the parts are results, tools and waiting
  memory [PART...]  peak memory; the parts are sessions, users, bodies and limits
  soak [DURATION]   faults, hang-ups, reloads and child restarts, for 15m by default

With $STRESS_ONLY, bodies runs only the rows that hold that text. It needs Linux,
and exits with 1 if a target is missed`

var errMissed = errors.New("a target was missed")

// bench is one run of this command.
type bench struct {
	*rig.Rig
	missed bool
}

// part prints one table.
type part struct {
	name string
	run  func(*bench) error
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if slices.Equal(args, []string{childArgument}) {
		return serveChild()
	}
	parts, err := choose(args)
	if err != nil {
		return err
	}
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	b := &bench{Rig: r}
	for _, p := range parts {
		if err := p.run(b); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	if b.missed {
		return errMissed
	}
	return nil
}

func choose(args []string) ([]part, error) {
	if len(args) == 0 {
		return nil, errors.New(usage)
	}
	if args[0] == "soak" {
		return chooseSoak(args[1:])
	}
	parts, names := map[string][]part{
		"scale":  {{"results", scaleResults}, {"tools", scaleTools}, {"waiting", scaleWaiting}},
		"memory": {{"sessions", floodSessions}, {"users", floodUsers}, {"bodies", floodBodies}, {"limits", passLimits}},
	}[args[0]], args[1:]
	parts = slices.DeleteFunc(parts, func(p part) bool { return len(names) > 0 && !slices.Contains(names, p.name) })
	if len(parts) < max(1, len(names)) {
		return nil, errors.New(usage)
	}
	return parts, nil
}

// judge returns a figure as a table shows it, and notes a miss.
func (b *bench) judge(figure string, met bool) string {
	if met {
		return figure
	}
	b.missed = true
	return figure + " MISSED"
}

// printRow prints one row of a Markdown table.
func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeader(cells ...string) {
	fmt.Println()
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

const megabyte = 1_000_000

func megabytes(size int64) string { return fmt.Sprint(size/megabyte, " MB") }
