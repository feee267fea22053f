// Every string enters the page as a text node or an attribute's value, never as markup.

const SVG_TAGS = new Set(["svg", "rect", "title"]);
const PHONE_ROWS = 8; // page.css hides the rest

// h makes an element. Children and attributes that are false or null are left out.
function h(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(isPresent));
  return node;
}

function isPresent(value) {
  return value !== false && value !== null && value !== undefined;
}

// show makes an element hold the given children. It changes only what differs,
// so that focus, a selection and a click under way outlast an update.
function show(id, ...children) {
  const node = document.getElementById(id), focused = document.activeElement;
  sync(node, h("div", {}, children));
  // A row that moves loses the focus. If it is gone, the keyboard goes on from its table.
  if (document.activeElement !== focused) (focused.isConnected ? focused : node).focus({ preventScroll: true });
}

function sync(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  const keyOf = (child, i) => `${child.nodeName} ${child.dataset?.key ?? i}`;
  const old = new Map([...node.childNodes].map((child, i) => [keyOf(child, i), child]));
  const children = [...wanted.childNodes].map((child, i) => {
    const kept = old.get(keyOf(child, i));
    old.delete(keyOf(child, i));
    return kept ? patch(kept, child) : child;
  });
  for (const child of old.values()) child.remove();
  children.forEach((child, i) => {
    if (node.childNodes[i] !== child) node.insertBefore(child, node.childNodes[i] ?? null);
  });
  while (node.childNodes.length > children.length) node.lastChild.remove();
}

function patch(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  sync(node, wanted);
  return node;
}

// table lays out rows by columns of {title, cell, heading?, kind?, hint?, group?}.
function table(columns, rows, keyOf) {
  const grouped = columns.filter((column) => column.group);
  return h("table", {},
    h("thead", {},
      grouped.length > 0 && h("tr", {},
        h("th", { colspan: columns.indexOf(grouped[0]), class: "group" }),
        h("th", { colspan: grouped.length, class: "group" }, h("div", {}, grouped[0].group))),
      h("tr", {}, columns.map((column) => h("th", { scope: "col", class: column.kind, title: column.hint }, column.heading ?? column.title)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { "data-key": keyOf(row) }, columns.map((column) => h("td", { class: column.kind, "data-title": column.title }, column.cell(row)))))),
    rows.length > PHONE_ROWS && h("caption", {}, h("button", { type: "button", class: "fold" },
      span("when-folded", `Show all ${number(rows.length)}`), span("when-unfolded", "Show fewer"))));
}

const span = (kind, ...children) => h("span", { class: kind }, children);
const pill = (tone, text) => span(`pill ${tone}`, text);
const pills = (...children) => h("div", { class: "pills" }, children);
const named = (text) => span("text name", text);
const line = (...children) => h("div", { class: "line" }, children);
const empty = (...children) => h("p", { class: "empty" }, children);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const number = (n) => n.toLocaleString("en-US");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const count = (n, tone = "") => span(n ? tone : "nil", number(n ?? 0));
const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

const fragmentOf = (text) => `#${encodeURIComponent(text.toWellFormed())}`;
const searchLink = (text, child = named(text)) => h("a", { href: fragmentOf(text) }, child);
const clock = (time) => h("time", { class: "quiet", title: time }, new Date(time).toLocaleTimeString("en-GB", { timeZoneName: "short" }));

function duration(seconds) {
  const whole = Math.max(0, Math.ceil(seconds));
  if (whole < 120) return `${whole} s`;
  if (whole < 7200) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

function latency(seconds) {
  if (seconds < 0.001) return "<1 ms";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

function percent(part, whole) {
  const share = whole && (100 * part) / whole;
  return share > 0 && share < 0.1 ? "<0.1%" : `${Number(share.toFixed(1))}%`;
}

