// Each view turns a part of /debug/stats into elements.

const MAX_BLOCKS_LISTED = 100;
// Failures that are the model's or a limit's doing, and say nothing of the upstream's health.
const MILD_TYPES = new Set(["invalid_request", "rate_limit", "blocked"]);
const RESCUES = {
  retry: "by a retry", wait: "by a wait", mend: "by a mend", fallback: "by a fallback", stale: "by a stale result",
  hedge: "by a hedge", late_reply: "by a late reply", confirm: "by a confirming read",
};

// The stats, each tool and each upstream have counts: by a metric's name, and then by its other label.
const byLabel = (owner, metric) => owner.counts[metric] ?? {};
const total = (owner, metric) => sum(Object.values(byLabel(owner, metric)));
const rescuesOf = (owner) => Object.entries(byLabel(owner, "rescued_calls_total")).map(([by, n]) => `${number(n)} ${RESCUES[by]}`);

const failurePill = (type, text) => pill(MILD_TYPES.has(type) ? "warn" : "bad", text);
const countPills = (counts, words) => Object.entries(counts).map(([key, n]) => pill("quiet", `${number(n)} ${words[key] ?? key}`));
const ago = (stats, time) => `${duration(secondsBetween(time, stats.now))} ago`;
const plotTime = (stats) => duration(stats.plot.calls.length * stats.interval_seconds);
const banner = (title, text, detail) => h("p", { class: "banner" }, h("b", {}, title), " ", text, detail ? h("code", {}, detail) : null);

const tile = (title, value, tone, note) => h("div", { class: "card" }, span("quiet", title), h("strong", { class: tone }, value), span("quiet", note));

function callerView({ client, user, session }) {
  return pills(client ? searchLink(client) : null, user && searchLink(user, named(`user ${user}`)), session && searchLink(session, named(`session ${session}`)));
}

function bannersView(stats) {
  const { reload, store } = stats;
  return [
    reload.refused ? banner("The config file was refused", `${ago(stats, reload.refused_at)}. The older one is still in force.`, reload.refused) : null,
    !store.up && banner("The store is down.", "Calls go on with this replica's own state, and keyed writes fail.", store.last_error),
    ...store.warnings.map((warning) => banner("The store may lose keys.", warning)),
  ];
}

function summaryView(stats) {
  const calls = sum(stats.plot.calls), failed = sum(stats.plot.failed), { store, upstreams } = stats;
  const open = upstreams.filter((u) => u.breaker.state !== "closed").length;
  const openTools = sum(upstreams.map((u) => u.blocks.length));
  const blocked = new Set(stats.blocked_sessions.map((b) => JSON.stringify([b.client, b.user, b.session]))).size;
  const undelivered = total(stats, "idempotency_undelivered"), replicas = total(stats, "fleet_replicas");
  const storeNotes = [
    counted(total(stats, "idempotency_keys"), "idempotency key"),
    undelivered > 0 && `${number(undelivered)} undelivered`,
    store.errors > 0 && counted(store.errors, "error"),
    store.kind === "redis" && !total(stats, "fleet_sharing") && "not sharing its rate",
    replicas > 1 && `${counted(replicas, "replica")} share a rate`,
  ];
  return [
    tile(`Calls, last ${plotTime(stats)}`, number(calls), "", [plotView(stats.plot, 16), axisView(stats)]),
    tile(`Failed, last ${plotTime(stats)}`, calls ? percent(failed, calls) : "–", failed ? "bad" : "", counted(failed, "call")),
    tile("Open breakers", number(open + openTools), open + openTools ? "bad" : "", `${number(open)} of ${counted(upstreams.length, "upstream")}, ${counted(openTools, "tool")}`),
    tile("Pending calls", number(total(stats, "pending_calls")), "", `${counted(total(stats, "listening_writes"), "late write")} awaited`),
    tile("Blocked sessions", `${number(blocked)}${stats.blocked_sessions.length >= MAX_BLOCKS_LISTED ? "+" : ""}`, blocked ? "warn" : "", "by the repair policy"),
    tile("Store", store.kind === "memory" ? "memory" : store.up ? "up" : "down", store.up ? "" : "bad", storeNotes.filter(Boolean).join(", ")),
  ];
}

function worthView(stats) {
  const worth = (title, n, note) => tile(title, number(n), n ? "good" : "", note), repairs = byLabel(stats, "repairs_total");
  return [
    worth("Calls rescued", total(stats, "rescued_calls_total"), rescuesOf(stats).join(", ") || "that would have failed"),
    worth("Duplicate writes prevented", total(stats, "duplicate_writes_prevented_total"), "repeats that were not sent"),
    worth("Loops stopped", repairs.aborted ?? 0, `${counted(repairs.blocked ?? 0, "repeat")} not run`),
  ];
}

const axisView = (stats) => span("axis quiet", span("", `${plotTime(stats)} ago`), span("", "now"));

function plotView({ calls, failed }, height) {
  const step = 5, peak = Math.max(1, ...calls), width = calls.length * step - 1;
  const bar = (kind) => (n, i) => {
    const tall = n && Math.max(1.5, (n / peak) * height); // one failure among thousands still shows
    return h("rect", { class: kind, x: i * step, y: height - tall, width: step - 1, height: tall });
  };
  return h("svg", { width, height, role: "img" },
    h("title", {}, `${counted(sum(calls), "call")}, ${number(sum(failed))} failed (in red)`),
    h("rect", { class: "track", y: height - 1, width, height: 1 }), calls.map(bar("calls")), failed.map(bar("failed")));
}

function toolsView(stats, filter) {
  if (stats.tools.length === 0 && filter) return empty("No tool of such a name has been called.");
  if (stats.tools.length === 0) return empty("No calls yet. A tool shows here after its first call, such as a ", h("code", {}, "POST /v1/invoke"), ".");
  const repairs = (title, state, tone, hint) => ({ title, hint, group: "Repairs", kind: "number", cell: (t) => count(byLabel(t, "repairs_total")[state], tone) });
  return table([
    { title: "Tool", kind: "title", cell: (t) => searchLink(t.name) },
    { title: `Last ${plotTime(stats)}`, heading: axisView(stats), cell: (t) => plotView(t.plot, 22) },
    { title: "Calls", kind: "number", cell: (t) => count(total(t, "calls_total")) },
    { title: "Failures", cell: failureCounts },
    { title: "Proxy retries", kind: "number", hint: "Attempts that the proxy repeated by itself", cell: (t) => count(total(t, "tool_retries_total")) },
    { title: "Mean", kind: "number", hint: "A whole call, with its waits", cell: meanTime },
    repairs("Sent back", "retry", "", "Failures that went back to the model, which could try again"),
    repairs("Recovered", "recovered", "good", "Calls that succeeded after their tool had failed in the same session, such as with corrected arguments"),
    repairs("Aborted", "aborted", "bad", "Calls that failed too often, and went to the user"),
    repairs("Blocked", "blocked", "bad", "Repeats that were not run"),
    { title: "Rescues and other answers", kind: "wide", cell: otherAnswers },
  ], stats.tools, (t) => t.name);
}

function failureCounts(tool) {
  const failures = Object.entries(byLabel(tool, "calls_total")).filter(([outcome]) => outcome !== "ok" && outcome !== "pending");
  if (failures.length === 0) return span("nil", "none");
  return pills(failures.sort((a, b) => b[1] - a[1]).map(([type, n]) => failurePill(type, `${number(n)} ${type}`)));
}

// A local tool's time is not known.
function meanTime(tool) {
  const time = byLabel(tool, "call_duration_seconds");
  return time.sum ? latency(time.sum / time.count) : span("nil", "–");
}

function otherAnswers(tool) {
  const duplicates = total(tool, "duplicate_writes_prevented_total"), replays = total(tool, "replays_total");
  const { cache } = byLabel(tool, "substitutes_total");
  return pills(
    rescuesOf(tool).map((text) => pill("good", text)),
    duplicates > 0 && pill("good", `${counted(duplicates, "duplicate")} prevented`),
    cache && pill("quiet", `${number(cache)} cached`),
    replays > 0 && pill("quiet", `${number(replays)} replayed`));
}

function clearButton({ client, user = "", session }) {
  // The id goes in the query, since a browser would resolve ".." in a path.
  return h("button", {
    type: "button", "aria-label": `Clear the session ${session}`,
    "data-method": "DELETE", "data-path": `sessions/-?${new URLSearchParams({ client, user, session_id: session })}`,
  }, "Clear");
}

function blockedNote({ blocked_sessions: blocks, store }) {
  if (blocks.length >= MAX_BLOCKS_LISTED) return `Showing the latest ${MAX_BLOCKS_LISTED}; there may be more. Search finds any session.`;
  return store.kind !== "memory" && "Only those that this replica has seen since it started.";
}

function blockedView(stats) {
  if (stats.blocked_sessions.length === 0) {
    return empty(stats.store.kind === "memory" ? "No session is blocked." : "This replica has seen no block that still holds. Search for a session to ask the store.");
  }
  const nextTry = (b) => (secondsBetween(stats.now, b.until) > 0 ? `in ${duration(secondsBetween(stats.now, b.until))}` : "allowed now");
  // Oldest first, so that a new block moves no button from under the pointer.
  const rows = stats.blocked_sessions.toReversed().sort((a, b) => secondsBetween(b.since, a.since));
  return table([
    { title: "Session", kind: "title", cell: (b) => searchLink(b.session) },
    { title: "Caller", cell: (b) => callerView({ client: b.client, user: b.user }) },
    { title: "Tool", cell: (b) => named(b.tool) },
    { title: "Blocked", kind: "tight", cell: (b) => ago(stats, b.since) },
    { title: "Next try", kind: "tight", cell: nextTry },
    { title: "", kind: "number", cell: clearButton },
  ], rows, (b) => JSON.stringify([b.client, b.user, b.session, b.tool, b.since]));
}

function failuresView(stats) {
  if (stats.recent_failures.length === 0) return empty("No call has failed.");
  return table([
    { title: "Time", kind: "tight", cell: (f) => clock(f.time) },
    { title: "Id", kind: "tight", cell: (f) => searchLink(f.id, h("code", {}, f.id)) },
    { title: "Tool", cell: (f) => named(f.tool) },
    { title: "Type", cell: (f) => failurePill(f.type, f.type) },
    { title: "Caller", cell: callerView },
    { title: "What the model was told", kind: "wide", cell: (f) => span("text", f.message) },
  ], stats.recent_failures, (f) => f.id);
}

