package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

const (
	// slack is how much faster than the work a figure may grow. It is for noise:
	// growth with the square of the work would be ten times over, or more.
	slack = 2.5
	// enough is the CPU time to measure, of which one tick of the clock is a small part.
	enough = 30 * tick
	// tick is added to what can be measured only once, to round it up.
	tick = 10 * time.Millisecond
)

// figure is one measurement at one size.
type figure struct {
	name, shown string
	value       float64
	constant    bool // the work does not grow with the size
}

func timeFigure(name string, d time.Duration) figure {
	shown := fmt.Sprint(d.Microseconds(), " µs")
	if d >= 10*time.Millisecond {
		shown = fmt.Sprint(d.Milliseconds(), " ms")
	}
	return figure{name: name, shown: shown, value: float64(max(d, time.Microsecond))}
}

// grow prints a row of figures for each size, judged against the row before it.
func (b *bench) grow(title string, sizes []int, config func(size int) string, measure func(p *proxy, size int) ([]figure, error)) error {
	var last []figure
	for i, size := range sizes {
		p, err := b.start(config(size))
		if err != nil {
			return err
		}
		figures, err := measure(p, size)
		peak, peakErr := p.Memory("VmHWM")
		if p.stop(); err != nil || peakErr != nil {
			return cmp.Or(err, peakErr)
		}
		figures = append(figures, figure{name: "Peak memory", shown: megabytes(peak), value: float64(peak)})
		header, row := []string{title}, []string{fmt.Sprint(size)}
		for j, f := range figures {
			met := i == 0 || f.value <= slack*last[j].value || !f.constant && f.value/float64(size) <= slack*last[j].value/float64(sizes[i-1])
			header, row = append(header, f.name), append(row, b.judge(f.shown, met))
		}
		if i == 0 {
			printHeader(header...)
		}
		printRow(row...)
		last = figures
	}
	return nil
}

// each returns the CPU time that one piece of work takes, with so many at once.
func (p *proxy) each(name string, atOnce int, work func(i int) error) (figure, error) {
	var total time.Duration
	done := 0
	for total < enough {
		times := max(atOnce, done/2)
		cost, err := p.cost(func() error { return repeat(times, atOnce, func(i int) error { return work(done + i) }) })
		if err != nil {
			return figure{}, fmt.Errorf("%s: %w", name, err)
		}
		total, done = total+cost, done+times
	}
	return timeFigure(name, total/time.Duration(done)), nil
}

func scaleResults(b *bench) error {
	config := func(int) string {
		return baseConfig + `      whole: {path: "/{kind}/{size}", max_result_bytes: 2000000}`
	}
	return b.grow("Bytes in a result", []int{1000, 10_000, megabyte}, config, func(p *proxy, size int) (figures []figure, _ error) {
		for _, way := range []struct {
			name    string
			request request
		}{
			{"CPU time, whole", invoke("whole", asking("records", size), "session", "s")},
			{"Cut to 100 KB", invoke("get", asking("records", size), "session", "s")},
			{"With select", invoke("pick", asking("records", size), "session", "s")},
			{"Whole, over /v1/tool-calls", batch("whole", asking("records", size), 1)},
			{"Whole, over /mcp", overMCP("whole", asking("records", size))},
		} {
			f, err := p.each(way.name, 8, func(int) error { return p.expect(way.request, marker) })
			if err != nil {
				return nil, err
			}
			figures = append(figures, f)
		}
		return figures, nil
	})
}

func manyTools(count int) string {
	var config strings.Builder
	config.WriteString("upstreams:\n  api:\n    url: {url}\n    tools:\n")
	for i := range count {
		fmt.Fprintf(&config, "      tool_%d: {description: Finds things., path: /records/1000, input_schema: {type: object, properties: {q%[1]d: {type: string}}}}\n", i)
	}
	return config.String()
}

func scaleTools(b *bench) error {
	return b.grow("Tools", []int{100, 1000, 10_000}, manyTools, func(p *proxy, tools int) ([]figure, error) {
		call := func(i int) error { return p.expect(invoke(fmt.Sprint("tool_", i%tools), "{}", "session", "s"), marker) }
		get := func(r request, want string) func(int) error {
			return func(int) error { return p.expect(r, want) }
		}
		if err := call(0); err != nil {
			return nil, err
		}
		start, err := p.CPU()
		if err = cmp.Or(err, repeat(tools, 8, call)); err != nil {
			return nil, err
		}
		figures := []figure{timeFigure("CPU time to start", start+tick)}
		for _, m := range []struct {
			name   string
			atOnce int
			work   func(int) error
		}{
			{"Call", 8, call},
			{"Unknown name", 1, get(invoke("tool_x", "{}"), "nearest")},
			{"List", 1, get(request{path: "/v1/tools"}, "tool_")},
			{"List for OpenAI", 1, get(request{path: "/v1/tools?format=openai"}, "tool_")},
			{"List over MCP", 1, get(request{path: "/mcp", body: `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`}, "tool_")},
			{"Panel", 1, get(request{path: "/debug/stats"}, "api")},
			{"Scrape", 1, get(request{path: "/metrics"}, "toolproxy_call_duration_seconds")},
			{"Reload", 1, func(int) error { return p.reload() }},
		} {
			// The first may fill a cache, and would weigh more where fewer are needed.
			if err := m.work(0); err != nil {
				return nil, err
			}
			f, err := p.each(m.name, m.atOnce, m.work)
			if err != nil {
				return nil, err
			}
			f.constant = m.name == "Call"
			figures = append(figures, f)
		}
		removal, err := p.cost(func() error { return cmp.Or(p.configure(manyTools(1)), p.reload()) })
		return append(figures, timeFigure("Remove them", removal+tick)), err
	})
}

func scaleWaiting(b *bench) error {
	config := func(int) string { return "defaults: {timeout: 2m}" + baseConfig }
	return b.grow("Waiting calls", []int{1000, 10_000}, config, func(p *proxy, calls int) ([]figure, error) {
		total, err := p.cost(func() error { return p.queueUp(calls) })
		return []figure{timeFigure("CPU time for all", total)}, err
	})
}

// queueUp holds the upstream until all the calls are waiting, and then sees them answered.
func (p *proxy) queueUp(calls int) error {
	ended := make(chan error, 1)
	go func() {
		ended <- repeat(calls, calls, func(i int) error {
			return p.expect(invoke("get", asking("gated", 1000), "session", fmt.Sprint(i)), marker)
		})
	}()
	err := await("queueing", func() bool {
		time.Sleep(time.Second) // each scrape adds to the cost
		goroutines, _ := p.metric("go_goroutines")
		return goroutines >= 2*float64(calls) // net/http has two for each request
	})
	p.upstream.open()
	return cmp.Or(<-ended, err)
}
