// Command compare measures the built toolproxy beside nginx, HAProxy, Traefik
// and Caddy. docs/performance.md has the method and the figures.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"toolproxy/bench/rig"
)

const usage = `usage: go run ./bench/compare MEASURE [NAME...]

  outages  toolproxy with its defaults, beside no proxy
  worlds   1,000 generated worlds, or as many as NAME says, on a virtual clock
  vary     the same cases at other rates, lengths and mixes
  fleet    1, 4 and 16 replicas on one Redis
  faults   five faults of an upstream, beside the peers
  sweep    those faults at other rates and limits, toolproxy alone
  cpu      CPU time per call
  latency  added latency at a fixed rate

It needs Linux, two idle cores, and on PATH: nginx, haproxy, traefik, caddy,
redis-server, and for cpu and latency also wrk and taskset. A NAME keeps only that
system, or in outages, vary and fleet only the cases whose title holds it`

var errMissed = errors.New("a target was missed")

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	measures := map[string]func(*rig.Rig, []string) error{
		"outages": compareOutages, "vary": varyOutages, "fleet": compareFleet,
		"faults": compareFaults, "sweep": sweep, "cpu": compareCPU, "latency": compareLatency,
	}
	if len(args) == 2 && args[0] == mcpOriginCommand {
		return serveMCP(args[1])
	}
	if len(args) > 0 && args[0] == "worlds" {
		return compareWorlds(args[1:])
	}
	if len(args) == 0 || measures[args[0]] == nil {
		return errors.New(usage)
	}
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	if err := writeCertificate(r.Dir); err != nil {
		return err
	}
	return measures[args[0]](r, args[1:])
}

// printRow prints one row of a Markdown table.
func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeader(cells ...string) {
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}
