// What the pages share. All text reaches the page as text nodes, never as markup.

/** el("a.button", {href}, "text", child). Children that are null or false are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

/** Leaves what has not changed alone, so that a selection or a click survives a refresh. */
export function update(parent, ...children) {
  const fresh = children.flat().filter(Boolean);
  fresh.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.children.length && old.childNodes.length === old.children.length &&
             child.childNodes.length === child.children.length &&
             old.cloneNode().isEqualNode(child.cloneNode())) update(old, [...child.children]);
    else old.replaceWith(child);
  });
  while (parent.children.length > fresh.length) parent.lastElementChild.remove();
}

/** A heading that starts with '#' is of a column of numbers. */
export function grid(headings, rows, style = "") {
  const kind = (i) => (headings[i].startsWith("#") ? ".number" : "");
  return el(`.scroll${style}`, el("table",
    el("thead", el("tr", headings.map((text, i) => el(`th${kind(i)}`, text.replace(/^#/, ""))))),
    el("tbody", rows.map((row) => el("tr", row.map((cell, i) => el(`td${kind(i)}`, cell)))))));
}

export const facts = (pairs) =>
  el("dl", pairs.filter(Boolean).flatMap(([name, value]) => [el("dt", name), el("dd", value)]));

export const tile = (label, value, ...more) => el(".card", el("h2", label), el(".figure", value), more);

export function meter(share, tone) {
  const bar = el("div");
  bar.style.width = `${(100 * share).toFixed(1)}%`;
  return el(`.meter.${tone}`, bar);
}

export const count = (n) => Math.round(n).toLocaleString("en-US");
export const counted = (n, noun) => `${count(n)} ${noun}${Math.round(n) === 1 ? "" : "s"}`;
export const moment = (ms) => `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const [unit, length] = [["days", 86400], ["h", 3600], ["min", 60]]
    .find(([, span]) => seconds >= 2 * span) ?? ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

export const address = (path, query = {}) => {
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return url.href;
};

export const apiPath = (table) =>
  `v1/databases/${encodeURIComponent(table.database)}/tables/${encodeURIComponent(table.name)}`;
export const pagePath = (table) => `#/tables/${table.database}/${table.name}`;

/** Throws the server's message. */
export async function get(path, signal, query) {
  const response = await fetch(address(path, query), { signal }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server is not ready (${response.status}).`);
}

/** Shows `path` every two seconds, until the page is left. */
export async function watch(path, signal, show) {
  const trouble = document.getElementById("trouble");
  for (let first = true; !signal.aborted; first = false) {
    try {
      if (first || !document.hidden) show(await (await get(path, signal)).json());
      trouble.hidden = true;
    } catch (error) {
      if (signal.aborted) return;
      trouble.textContent = error.message + (first ? "" : " What is shown may be out of date.");
      trouble.hidden = false;
    }
    await new Promise((wake) => setTimeout(wake, 2000));
  }
}

const STATES = {
  healthy: ["good", "Healthy"],
  behind: ["warn", "Behind"],
  attention: ["warn", "Needs attention"],
  stuck: ["bad", "Stuck"],
};

export function statePill(lake) {
  const [tone, text] = STATES[lake?.state] ?? ["none", "No lake"];
  return el(`span.pill.${tone}`, text);
}

/** Why a table's tiering is not healthy, and what to do; or null. */
export function diagnosis(table) {
  const { lake } = table;
  if (!lake || lake.state === "healthy") return null;
  const error = lake.last_error?.is_current ? lake.last_error : null;
  const link = el("a", { href: pagePath(table) }, `${table.database}.${table.name}`);
  const verdict = { stuck: "is stuck", behind: "is behind", attention: "needs attention" };
  const waiting = `${counted(lake.lag_rows, "row")} waiting for ${duration(lake.lag_seconds)}`;
  const remedy = error?.remedy ?? (lake.state === "behind" &&
    "Rounds are slower than the writes, or wait for other tables. See that the store answers " +
    "quickly, and raise lake.tiering.threads if there are cores to spare.");
  return el(`.card.notice.${STATES[lake.state][0]}`,
    el("h2", "Tiering of ", link, ` ${verdict[lake.state]}`),
    el("p.mono", error?.message ?? (lake.warning || waiting)),
    remedy && el("p", el("b", "What to do: "), remedy),
    lake.state === "stuck" && el("p.quiet", `The log keeps every row meanwhile: ${waiting}.`));
}
