// What the search box has found: a call's timeline, or a session's, tool's or upstream's calls.

const WAITS = {
  backoff: "before retrying", retry_after: "as the upstream asked", breaker: "for the outage to end",
  paced: "in the line of retries", queued: "in the queue",
};
const BLOCK_REASONS = { repeated: "it kept failing", cycle: "it is part of a loop", may_have_run: "it may have run" };

const outcomePill = (outcome) => (outcome === "ok" ? pill("good", outcome) : outcome === "pending" || outcome === "cancelled" ? pill("quiet", outcome) : failurePill(outcome, outcome));
const took = (milliseconds) => latency(milliseconds / 1000);

function foundView(stats, text) {
  const { groups, sessions, more_groups: more } = stats.found;
  if (groups[0]?.calls[0].id === text) return timelineView(groups[0].calls[0]);
  if (groups.length + sessions.length === 0) {
    return empty(/^c_\w+$/.test(text)
      ? "That call is gone, or another replica served it. The log has a line for every call."
      : "No recent call has that id, session, user, client, tool or upstream. The tables below show the names that hold it.");
  }
  return [
    sessions.length > 0 && sessionView(sessions),
    groups.length > 1 && h("div", { class: "story" }, groups.map((g) => line(groupTitle(g)))),
    groups.map(groupView),
    more > 0 && empty(`${counted(more, "other caller")} used this name earlier.`),
  ];
}

function groupTitle({ caller, total, failed }) {
  return [
    caller?.client ? ["Client ", named(caller.client), caller.user ? ", " : ": "] : null, caller?.user && ["user ", named(caller.user), ": "],
    `${counted(total, "call")}, ${number(failed)} failed.`,
  ];
}

function groupView(group) {
  const { calls, total, failed } = group, failuresShown = calls.filter((c) => c.status === "error").length;
  return h("div", { "data-key": JSON.stringify(group.caller ?? null) },
    h("p", { class: "story" }, h("b", {}, groupTitle(group)), span("quiet",
      failed > 0 && (failuresShown < failed ? ` The last and the first ${failuresShown / 2} failures come first.` : " Failures come first."),
      calls.length - failuresShown < total - failed && ` Of the others, these are the newest ${calls.length - failuresShown}.`)),
    table([
      { title: "Time", kind: "tight", cell: (c) => clock(c.time) },
      { title: "Id", kind: "tight", cell: (c) => searchLink(c.id, h("code", {}, c.id)) },
      { title: "Tool", cell: (c) => named(c.tool) },
      { title: "Outcome", cell: (c) => pills(outcomeView(c)) },
      { title: "Caller", cell: callerView },
      { title: "Attempts", kind: "number", cell: (c) => count(c.attempts) },
      { title: "Took", kind: "number", cell: (c) => took(c.duration_ms) },
      { title: "Cause", kind: "wide", cell: (c) => span("text", causeOf(c)) },
    ], calls, (c) => c.id));
}

const causeOf = (call) => call.cause ?? call.mistake ?? "";

function outcomeView(call) {
  return [
    outcomePill(call.type ?? call.status),
    call.listening && pill("warn", "listening for its reply"),
    call.late && pill("quiet", "ended after its caller's wait"),
    call.rescued ? pill("good", `rescued ${RESCUES[call.rescued]}`) : call.source && pill("quiet", call.source),
  ];
}

function sessionView(sessions) {
  const rows = sessions.flatMap(({ calls, ...session }) => calls.map((call) => ({ ...session, ...call })));
  const state = (r) => (r.state === "blocked" ? pills(pill("bad", "blocked"), BLOCK_REASONS[r.reason] ?? r.reason) : pill("warn", counted(r.failures, "failure")));
  return table([
    { title: "Session", cell: (r) => named(r.session) },
    { title: "Caller", cell: (r) => callerView({ client: r.client, user: r.user }) },
    { title: "Tool", cell: (r) => named(r.tool) },
    { title: "State", cell: state },
    { title: "Since", kind: "tight", cell: (r) => (r.since ? clock(r.since) : "–") },
    { title: "", kind: "number", cell: clearButton },
  ], rows, (r) => JSON.stringify([r.client, r.user, r.hash]));
}

function whyNoAttempt(call) {
  if (call.status === "pending" || call.listening) return "It is still running.";
  return causeOf(call) ? `It was not sent: ${causeOf(call)}` : "It needed no attempt at an upstream.";
}

function timelineView(call) {
  // Each wait ends where the next step begins.
  const waitsUntil = (end, waits = []) => waits.map((wait, i) => ({ ...wait, start: end - sum(waits.slice(i).map((w) => w.duration_ms)) }));
  const steps = [
    ...call.history.flatMap((attempt) => {
      const start = 1000 * secondsBetween(call.time, attempt.time);
      return [...waitsUntil(start, attempt.waits), { ...attempt, start }];
    }),
    ...waitsUntil(call.duration_ms, call.waits),
  ];
  const width = 200, x = (milliseconds) => (width * Math.max(0, milliseconds)) / Math.max(call.duration_ms, 1);
  const bar = (s) => h("svg", { width, height: 8, "aria-hidden": "true" },
    h("rect", { class: s.why ? "track" : s.outcome === "ok" ? "calls" : "failed", x: Math.min(x(s.start), width - 2), width: Math.max(2, x(s.duration_ms)), height: 8 }));
  return [
    h("div", { class: "pills story" }, h("code", {}, call.id), searchLink(call.tool), outcomeView(call),
      call.action && pill("quiet", `action: ${call.action}`), call.executed && pill("quiet", `executed: ${call.executed}`),
      clock(call.time), span("quiet", `took ${took(call.duration_ms)}`), callerView(call), span("text", causeOf(call))),
    steps.length === 0 ? empty(whyNoAttempt(call)) : table([
      { title: "At", kind: "number", cell: (s) => (s.start < 1 ? "start" : `+${took(s.start)}`) },
      { title: "Took", kind: "number", cell: (s) => took(s.duration_ms) },
      { title: "", cell: bar },
      { title: "Step", cell: (s) => (s.why ? span("quiet", `Waited ${WAITS[s.why]}`) : pills("Tried", named(s.upstream), outcomePill(s.outcome))) },
      { title: "Cause", kind: "wide", cell: (s) => span("text", s.cause ?? "") },
    ], steps, (s) => steps.indexOf(s)),
  ];
}
