// Polling, and the buttons.

const POLL_MS = 1000, TIMEOUT_MS = 4000, HOLD_MS = 800;
// Not a relative URL: fetch refuses one if the page's own address holds a password.
const base = `${location.origin}${location.pathname}/`;
const filter = document.getElementById("filter");

let stats, searched = "", paused = false, newest = 0;
let pollProblem = "", buttonProblem = "";
let pressed = 0; // buttons whose rows must not move yet

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function request(method, path) {
  const reply = await fetch(base + path, { method, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (reply.ok) return reply.json();
  const refusal = await reply.json().catch(() => ({}));
  // Asking again with a refused key would bring up the password box each second.
  if (reply.status === 401) setPaused(true);
  throw new Error(`HTTP ${reply.status}. ${refusal.message ?? ""}`);
}

async function refresh() {
  const turn = ++newest, text = filter.value.trim();
  const answer = await request("GET", `stats?${new URLSearchParams({ tool: text })}`).catch((error) => error);
  if (turn !== newest) return;
  const wasDown = isDown();
  pollProblem = answer instanceof Error ? answer.message : "";
  if (!pollProblem) [stats, searched] = [answer, text];
  if (wasDown && !isDown()) buttonProblem = "";
  render();
}

const isDown = () => pollProblem !== "" || stats?.store.up === false;

function render() {
  if (pressed > 0) return;
  const [tone, state] = pollProblem ? ["bad", "no answer"] : paused ? ["warn", "paused"] : ["good", "live"];
  document.getElementById("state").className = `pill ${tone}`;
  document.body.classList.toggle("stale", pollProblem !== "");
  show("state", state);
  show("banners",
    pollProblem !== "" && banner("The proxy gives no data.", "What is below is from its last answer.", pollProblem),
    stats && bannersView(stats));
  show("toast", buttonProblem !== "" && banner("The button did not work.", h("button", { type: "button", id: "dismiss" }, "Dismiss"), buttonProblem));
  if (!stats) return;
  document.getElementById("search").hidden = !stats.found;
  show("found", stats.found && foundView(stats, searched));
  show("about", `${stats.version} · up ${duration(secondsBetween(stats.started_at, stats.now))} · config loaded ${ago(stats, stats.reload.loaded_at)}`);
  show("summary", summaryView(stats));
  show("worth", worthView(stats));
  show("upstreams", upstreamsView(stats, searched));
  show("shown", "Totals since the start. Tools that are failing come first.",
    stats.matching_tools > stats.tools.length && ` Showing ${stats.tools.length} of ${number(stats.matching_tools)}.`);
  show("tools", toolsView(stats, searched));
  show("blocked-note", blockedNote(stats));
  show("blocked", blockedView(stats));
  show("failures", failuresView(stats));
}

function setPaused(value) {
  paused = value;
  show("pause", paused ? "Resume" : "Pause");
}

document.getElementById("pause").addEventListener("click", () => {
  setPaused(!paused);
  render();
});
// The search is in the address, so that a view can be reloaded, gone back to and passed on.
filter.addEventListener("input", () => {
  history[history.state?.typed ? "replaceState" : "pushState"]({ typed: true }, "", fragmentOf(filter.value));
  refresh();
});
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a"), button = event.target.closest("button");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    if (link.hash !== location.hash) history.pushState(null, "", link.hash);
    await openSearch();
  } else if (button?.id === "dismiss") {
    buttonProblem = "";
    render();
  } else if (button?.matches(".fold")) {
    button.closest(".card").classList.toggle("unfolded");
    button.scrollIntoView({ block: "nearest" });
  } else if (button?.dataset.path && button.ariaDisabled !== "true" && event.detail < 2) {
    await press(button);
  }
});

// press holds the page still for a moment, so that the next click meets the row that it was aimed at.
async function press(button) {
  button.ariaDisabled = "true";
  if (pressed++ === 0) buttonProblem = "";
  await Promise.all([sleep(HOLD_MS), request(button.dataset.method, button.dataset.path).catch((error) => { buttonProblem = error.message; })]);
  pressed--;
  await refresh();
}

async function openSearch() {
  filter.value = new URLSearchParams(`text=${location.hash.slice(1)}`).get("text");
  await refresh();
  if (filter.value !== "") scrollTo(0, 0);
}

addEventListener("hashchange", openSearch);
await openSearch();
for (;;) {
  await sleep(POLL_MS);
  if (!paused && !document.hidden) await refresh();
}
