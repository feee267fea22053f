// Command effects counts, at the upstream, how often a write is done when its first
// request meets a fault. docs/performance.md has the figures. It needs Linux, and
// exits with 1 if a target is missed.
package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"toolproxy/bench/rig"
)

// copies of each case stay under the breaker's threshold, as the faults of a mostly healthy upstream do.
const copies = 4

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer r.Close()
	var all []*write
	for _, f := range faults {
		writes := writesFor(f)
		if err := try(r, writes); err != nil {
			return fmt.Errorf("%s: %w", f, err)
		}
		all = append(all, writes...)
	}
	return report(all)
}

func writesFor(f fault) (writes []*write) {
	for _, s := range systems {
		for _, k := range kinds {
			for _, a := range agents {
				upstream := fmt.Sprint("u", len(writes))
				for range copies {
					id := fmt.Sprintf("w%d-%d", slices.Index(faults, f), len(writes))
					writes = append(writes, &write{id: id, upstream: upstream, system: s, fault: f, kind: k, agent: a})
				}
			}
		}
	}
	return writes
}

// trial is a proxy with a file store, before a ledger.
type trial struct {
	proxyURL, upstreamURL string
	restarted             chan struct{}
}

func config(dir, url string, writes []*write) string {
	text := fmt.Sprintf("store: {file: %q}\ndefaults: {timeout: %v}\nupstreams:\n", filepath.Join(dir, "state.db"), timeout)
	for cases := range slices.Chunk(writes, copies) {
		w := cases[0]
		offer := map[kind]string{
			keyHeader: ", idempotency_header: Idempotency-Key",
			readBack:  fmt.Sprintf(", confirm: {tool: list_%s, arguments: '{id}', found: '.[0]'}", w.upstream),
		}[w.kind]
		text += fmt.Sprintf("  %s: {url: %q, tools: {list_%[1]s: {path: '/{id}'}, make_%[1]s: {method: POST, path: '/{id}', effect: write%[3]s}}}\n", w.upstream, url, offer)
	}
	return text
}

// try runs the writes of one fault at once.
func try(r *rig.Rig, writes []*write) error {
	l := &ledger{writes: map[string]*write{}, finished: map[string]bool{}, killed: make(chan struct{})}
	for _, w := range writes {
		l.writes[w.id] = w
	}
	server := httptest.NewServer(l)
	defer server.Close()
	file := filepath.Join(r.Dir, "toolproxy.yaml")
	address, err := rig.FreeAddress()
	if err = errors.Join(err, os.WriteFile(file, []byte(config(r.Dir, server.URL, writes)), 0o600)); err != nil {
		return err
	}
	start := func() (*rig.Process, error) {
		return r.Start(address, r.Binary, "serve", "--config", file, "--listen", address, "--drain", "0s")
	}
	proxy, err := start()
	if err != nil {
		return err
	}
	t := &trial{proxyURL: proxy.URL, upstreamURL: server.URL, restarted: make(chan struct{})}
	var running sync.WaitGroup
	for _, w := range writes {
		running.Go(func() { w.run(t) })
		time.Sleep(2 * time.Millisecond)
	}
	if writes[0].fault == proxyKilled {
		for giveUp := time.Now().Add(timeout / 2); !l.haveArrived(writes) && time.Now().Before(giveUp); {
			time.Sleep(10 * time.Millisecond)
		}
		_ = proxy.Cmd.Process.Kill() // Stop reaps it
		proxy.Stop()
		close(l.killed)
		if proxy, err = start(); err != nil {
			return err
		}
		close(t.restarted)
	}
	defer proxy.Stop()
	running.Wait()
	time.Sleep(commitsIn + timeout) // for the writes that nobody waits for
	log, err := os.ReadFile(proxy.LogFile)
	for _, w := range writes {
		if !w.known && w.system.isProxied() {
			w.askProxy(t, string(log))
		}
	}
	return err
}

func report(all []*write) error {
	fmt.Printf("Writes done twice / never done / left unknown, of %d in each cell\n\n| Fault | Upstream with |", len(agents)*copies)
	for _, s := range systems {
		fmt.Printf(" %s |", s)
	}
	fmt.Println("\n" + strings.Repeat("|---", 2+len(systems)) + "|")
	var missed error
	row := func(title string, in func(*write) bool) {
		fmt.Printf("| %s |", title)
		for _, s := range systems {
			var twice, never, unknown int
			mark := ""
			for _, w := range all {
				if w.system != s || !in(w) {
					continue
				}
				twice, never, unknown = twice+count(w.effects > 1), never+count(w.effects == 0), unknown+count(!w.known)
				if w.missesTarget() {
					mark, missed = " MISSED", errors.New("a target was missed")
				}
			}
			fmt.Printf(" %d / %d / %d%s |", twice, never, unknown, mark)
		}
		fmt.Println()
	}
	for _, f := range faults {
		for _, k := range kinds {
			row(string(f)+" | "+string(k), func(w *write) bool { return w.fault == f && w.kind == k })
		}
	}
	for _, k := range kinds {
		row(fmt.Sprintf("All %d | %s", len(faults)*len(agents)*copies, k), func(w *write) bool { return w.kind == k })
	}
	return missed
}

// missesTarget holds toolproxy to this: nothing runs twice under a key. While the proxy
// lives, nothing runs twice or stays unknown if its reply comes in the end, or there is
// a key header, or the read-back can see it.
func (w *write) missesTarget() bool {
	knowable := w.fault != proxyKilled &&
		(w.fault == lateCommit || w.fault == callerGone || w.kind == keyHeader || w.kind == readBack && w.fault != before5xx)
	return w.system == underKey && w.effects > 1 || w.system.isProxied() && knowable && (w.effects != 1 || !w.known)
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
