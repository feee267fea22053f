// The table of upstreams: how each is doing, and why.

const BUDGET_TOKENS = 20;
const THROTTLED = {
  paced: "waited in line", queued: "queued", queue_full: "refused by a full queue", too_late: "refused as too late",
};

function upstreamsView(stats, filter) {
  const matching = stats.upstreams.filter((u) => u.name.toLowerCase().includes(filter.toLowerCase()));
  const upstreams = matching.length > 0 ? matching : stats.upstreams;
  if (upstreams.length === 0) return empty("The config has no upstreams, so only local tools are watched.");
  return table([
    { title: "Upstream", kind: "title", cell: (u) => pills(searchLink(u.name), span("quiet", `${u.kind}, ${counted(u.tools, "tool")}`)) },
    { title: "Health", kind: "wide", hint: "Judged by attempts, so that no retry or fallback hides a fault", cell: (u) => healthView(stats, u) },
    { title: "Breaker", cell: breakerView },
    { title: "Retry budget", kind: "tight", hint: "Tokens left for retries and hedges", cell: (u) => budgetView(u.retry_tokens) },
    { title: "Running", kind: "number", hint: "Attempts in flight now, and max_concurrency", cell: (u) => [count(u.running), span("quiet", ` of ${number(u.max_concurrency)}`)] },
    { title: "Waiting", kind: "number", hint: "Calls that a limit, a line of retries or an open circuit holds back now", cell: (u) => count(u.waiting, "warn") },
    { title: "Attempts", kind: "number", cell: (u) => count(total(u, "attempts_total")) },
    { title: "Proxy retries", kind: "number", cell: (u) => count(total(u, "retries_total")) },
    { title: "Notes", kind: "wide", cell: upstreamNotes },
    { title: "", kind: "number", cell: resetButton },
  ], upstreams, (u) => u.name);
}

function healthView(stats, u) {
  const since = (time) => ["since ", clock(time), ` (${duration(secondsBetween(time, stats.now))})`];
  const share = percent(u.failure_share, 1), errorText = (e) => span("text", `${e.tool}: ${e.type}, ${e.cause}`);
  const verdict = {
    down: () => [pill("bad", "down"), u.failure_share > 0 && pill("bad", `${share} failing`)],
    failing: () => pill("bad", u.failure_share > 0 ? `${share} failing` : "failing"),
    unsteady: () => [pill("warn", "unsteady"), u.failure_share > 0 && span("quiet", `${share} failed in 5 min`)],
    unproven: () => pill("warn", u.failing_tools.length > 0 ? "failed when last tried" : "no sign that it works"),
    recovered: () => [pill("good", "recovered"), span("", "at ", clock(u.recovered_at), ` (${ago(stats, u.recovered_at)})`)],
    ok: () => pill("good", "ok"),
    unknown: () => pill("quiet", "not yet known"),
  }[u.health]();
  const troubled = u.health !== "ok" && u.health !== "unknown";
  return [
    pills(verdict),
    u.problem && line(span("text bad", `Not connected: ${u.problem}`)),
    firstFew(u.failing_tools, (t) => line(errorText(t), " ", span("tight", since(t.since)))),
    troubled && u.failing_tools.length === 0 && u.last_error && line(span("quiet", "Last error, ", clock(u.last_error.time), ": "), errorText(u.last_error)),
    u.health === "unproven" && u.inconclusive &&
      line(`${counted(u.inconclusive.attempts, "attempt")} and no success `, since(u.inconclusive.since), ". The last was ", span("text", u.inconclusive.cause)),
    u.restarts && restartsView(stats, u.restarts),
  ];
}

function restartsView(stats, { count: times, last, reason, output }) {
  return line(span("warn", `Restarted ${counted(times, "time")}, last at `), clock(last), ` (${ago(stats, last)}): `, span("text", reason),
    output.length > 0 && h("code", { class: "output" }, output.join("\n")));
}

function firstFew(items, view) {
  const shown = 5;
  return [items.slice(0, shown).map(view), items.length > shown && line(span("quiet", `and ${number(items.length - shown)} more`))];
}

function breakerView({ breaker, blocks }) {
  const { state, failures, failure_threshold: threshold } = breaker;
  const timeLeft = (circuit) => span("quiet tight", circuit.probe_in > 0 ? `probe in ${duration(circuit.probe_in)}` : "the next call probes");
  if (state !== "closed") return pills(pill("bad", "open"), timeLeft(breaker));
  if (blocks.length > 0) return firstFew(blocks, (b) => line(pills(named(b.tool), pill("bad", "open"), timeLeft(b))));
  if (failures === 0) return pill("nil", "closed");
  return pills(pill("quiet", "closed"), span("quiet tight", failures < threshold ? `${failures} of ${threshold} failures` : counted(failures, "failure")));
}

function budgetView(tokens) {
  const width = 48;
  return [
    h("svg", { class: "budget", width, height: 6, "aria-hidden": "true" },
      h("rect", { class: "track", width, height: 6, rx: 3 }),
      h("rect", { class: "calls", width: width * Math.min(1, tokens / BUDGET_TOKENS), height: 6, rx: 3 })),
    span(tokens < 1 ? "bad" : "", Math.floor(tokens)),
  ];
}

function upstreamNotes(u) {
  const hedges = total(u, "hedges_total"), overBudget = total(u, "retry_budget_exhausted_total"), more = u.paced_tools.length - 1;
  return pills(
    more >= 0 && pill("warn", `retries in line for ${u.paced_tools[0]}${more > 0 ? ` and ${number(more)} more` : ""}`),
    Object.entries(u.tool_concurrency).map(([name, limit]) => pill("warn", `${name} is overloaded: ${number(limit)} at once after a timeout`)),
    overBudget > 0 && pill("warn", `${number(overBudget)} over budget`),
    countPills(byLabel(u, "throttled_total"), THROTTLED),
    hedges > 0 && pill("quiet", `${counted(hedges, "hedge")}, ${number(byLabel(u, "hedges_total").won ?? 0)} won`),
    u.token_fetches > 0 && pill("quiet", `${counted(u.token_fetches, "token")} asked for`));
}

function resetButton({ name, breaker, blocks }) {
  return h("button", {
    type: "button", "aria-label": `Reset the breaker of ${name}`, "aria-disabled": String(breaker.state === "closed" && breaker.failures === 0 && blocks.length === 0),
    "data-method": "POST", "data-path": `upstreams/${encodeURIComponent(name)}/reset`,
  }, "Reset");
}
