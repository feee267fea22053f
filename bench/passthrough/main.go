// Command passthrough measures the CPU time of a passed request beside that of the barest
// REST call, with no schema or session, and the memory that a large download adds.
// bench/compare has the usual REST call. It needs Linux, and exits with 1 if a download takes too much.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"toolproxy/bench/rig"
)

const (
	key, secret = "proxy-key-0123456789", "upstream-secret-0123456789"
	config      = `
clients: {bench: {key: %s}}
upstreams:
  api:
    url: %s
    passthrough: on
    headers: {Authorization: "Bearer ${BENCH_SECRET}"}
    tools: {search: {method: POST, path: /search, effect: read}}
`
	arguments   = `{"query":"circuit breakers","limit":10}`
	connections = 16
	mostAdded   = 20_000_000
)

var (
	calls  = flag.Int("calls", 40_000, "calls of each kind in a round")
	rounds = flag.Int("rounds", 5, "rounds, of which the median is given")
	size   = flag.Int64("bytes", 1_000_000_000, "the size of each download")

	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	result = `{"results":[` + strings.Repeat(`{"title":"A page about circuit breakers","link":"https://example.com/a/page","rank":1},`, 10) + `{}]}`
)

func main() {
	flag.Parse()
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
	origin := httptest.NewServer(http.HandlerFunc(serve))
	defer origin.Close()
	file := filepath.Join(r.Dir, "toolproxy.yaml")
	if err := errors.Join(os.WriteFile(file, fmt.Appendf(nil, config, key, origin.URL), 0o600), os.Setenv("BENCH_SECRET", secret)); err != nil {
		return err
	}
	withProxy := func(measure func(*rig.Process) error) error {
		address, err := rig.FreeAddress()
		if err != nil {
			return err
		}
		p, err := r.Start(address, r.Binary, "serve", "--config", file, "--listen", address, "--drain", "0s")
		if err != nil {
			return err
		}
		defer p.Stop()
		return measure(p)
	}
	return errors.Join(withProxy(compareCPU), withProxy(download("application/zip")), withProxy(download("text/csv")))
}

func serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/search" {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, result)
		return
	}
	w.Header().Set("Content-Type", r.URL.Query().Get("type"))
	w.Header().Set("Content-Length", strconv.FormatInt(*size, 10))
	block := []byte(strings.Repeat("1,a line of text\n", 4096))
	if !strings.HasPrefix(r.URL.Query().Get("type"), "text/") {
		clear(block)
	}
	for left := *size; left > 0 && r.Context().Err() == nil; left -= int64(len(block)) {
		_, _ = w.Write(block[:min(left, int64(len(block)))])
	}
}

// send fails unless the reply is a success of at least the given length.
func send(method, url, body string, least int64) error {
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	length, err := io.Copy(io.Discard, reply.Body)
	if err == nil && (reply.StatusCode != http.StatusOK || length < least) {
		err = fmt.Errorf("%s gave HTTP %d, with %d bytes", url, reply.StatusCode, length)
	}
	return err
}

func cpuPerCall(p *rig.Process, path, body string) (time.Duration, error) {
	before, err := p.CPU()
	var group errgroup.Group
	group.SetLimit(connections)
	for range *calls {
		group.Go(func() error { return send(http.MethodPost, p.URL+path, body, int64(len(result))) })
	}
	err = errors.Join(err, group.Wait())
	after, readErr := p.CPU()
	return (after - before) / time.Duration(*calls), errors.Join(err, readErr)
}

func compareCPU(p *rig.Process) error {
	var invoked, passed []time.Duration
	for range *rounds {
		a, errA := cpuPerCall(p, "/v1/invoke", `{"tool":"search","arguments":`+arguments+`}`)
		b, errB := cpuPerCall(p, "/v1/http/api/search", arguments)
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		invoked, passed = append(invoked, a), append(passed, b)
	}
	slices.Sort(invoked)
	slices.Sort(passed)
	ratio := float64(passed[*rounds/2]) / float64(invoked[*rounds/2])
	fmt.Printf("CPU of a REST call: %v; of a passed request: %v; ratio %.2f\n", invoked[*rounds/2], passed[*rounds/2], ratio)
	return nil
}

func download(contentType string) func(*rig.Process) error {
	return func(p *rig.Process) error {
		before, errBefore := p.Memory("VmRSS")
		err := send(http.MethodGet, p.URL+"/v1/http/api/file?type="+contentType, "", *size)
		peak, errPeak := p.Memory("VmHWM")
		if err := errors.Join(errBefore, err, errPeak); err != nil {
			return err
		}
		fmt.Printf("%d MB of %s add %.1f MB\n", *size/1_000_000, contentType, float64(peak-before)/1e6)
		if peak-before >= mostAdded {
			return errors.New("MISSED: a download adds 20 MB or more")
		}
		return nil
	}
}
