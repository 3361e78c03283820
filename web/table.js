// One table: how it stands, how it is laid out, and a tab of details.

import { apiPath, count, counted, diagnosis, duration, el, facts, grid, moment, pagePath, size, statePill, tile, update, watch } from "./dom.js";
import { plot } from "./plot.js";
import { showFiles, showRows, showSnapshots, showTail } from "./rows.js";

const code = (names) => el("code", names.join(", "));

function plots({ history, lake }) {
  return el(".columns",
    tile("Rows written a second", count(history.at(-1)?.rows_per_second ?? 0), plot(history, "rows_per_second", "stream", count)),
    lake && tile("Tiering lag in rows", count(lake.lag_rows), plot(history, "lag_rows", "lake", count)),
    lake && tile("Tiering lag in time", duration(lake.lag_seconds), plot(history, "lag_seconds", "lake", duration)));
}

const streamLayout = (table) => el(".card.layout.stream", el("h2", "Stream"), facts([
  ["Buckets", el("span", `${count(table.buckets)} `,
    table.bucket_keys.length > 0 && el("span", "by ", code(table.bucket_keys)))],
  ["Partitions", table.partition_keys.length ? el("span", `${count(table.partitions)} by `, code(table.partition_keys)) : "None"],
  ["Primary key", table.primary_key.length ? code(table.primary_key) : "None"],
  ["Written", counted(table.rows_written, table.kind === "log" ? "row" : "change")],
  ["Log", `${size(table.log_bytes)}, kept for ${table.log_ttl}`],
  table.held_bytes > 0 && ["Held from expiry", size(table.held_bytes)],
]));

function lakeLayout({ database, name, lake }) {
  if (!lake) {
    return el(".card.layout.none", el("h2", "Lake"), el("p.quiet", "This table is not tiered. To start:"),
      el("pre", `ALTER TABLE \`${database}\`.\`${name}\`\nSET ('table.datalake.enabled' = 'true')`));
  }
  return el(".card.layout.lake", el("h2", "Lake"), facts([
    ["Format", [lake.format, lake.mode, `${lake.layout} layout`].filter(Boolean).join(", ")],
    ["Partitions", lake.partition_spec ? el("code", lake.partition_spec) : "None"],
    ["Freshness", duration(lake.freshness_seconds)],
    ["Snapshot", lake.snapshot_id ? el("code", lake.snapshot_id) : "None yet"],
    ["Location", el("code", lake.location)],
    lake.rows_only_in_lake > 0 && ["Only in the lake", counted(lake.rows_only_in_lake, "row")],
  ]));
}

function pastError({ lake }) {
  const error = lake?.last_error;
  return error && !error.is_current && el(".card.notice.none",
    el("h2", `The last error, at ${moment(error.time_ms)}, has passed`),
    el("p.mono", error.message), el("p", el("b", "If it comes back: "), error.remedy));
}

function showSchema(pane, table) {
  const roles = [["Primary key", table.primary_key], ["Bucket key", table.bucket_keys], ["Partition key", table.partition_keys]];
  pane.append(grid(["Column", "Type", "Role", "Comment"], table.columns.map((column) => [
    el("b", column.name), el("code", column.type),
    el(".row", roles.filter(([, key]) => key.includes(column.name)).map(([role]) => el("span.pill.stream", role))),
    column.comment,
  ])));
}

function showOptions(pane, table) {
  pane.append(grid(["Option", "Value"], Object.entries(table.options).map((pair) => pair.map((text) => el("code", text)))));
}

const TABS = [
  { id: "schema", label: "Schema", show: showSchema },
  { id: "rows", label: "Rows", show: showRows },
  { id: "tail", label: "Live tail", show: showTail },
  { id: "snapshots", label: "Snapshots", show: showSnapshots, ofLake: true },
  { id: "files", label: "Files", show: showFiles, ofLake: true },
  { id: "options", label: "Options", show: showOptions },
];

/** Returns a function that changes the tab. */
export function showTable(page, signal, path) {
  const [summary, details] = [el(".stack"), el(".card.flush", { hidden: true })];
  let table, wanted, leaveTab, onCommit;
  const openTab = (id) => {
    wanted = id;
    if (!table) return;
    leaveTab?.abort();
    leaveTab = new AbortController();
    const tabs = TABS.filter((tab) => table.lake || !tab.ofLake);
    const open = tabs.find((tab) => tab.id === id) ?? tabs[0];
    const pane = el("section");
    details.hidden = false;
    details.replaceChildren(el("nav", tabs.map((tab) =>
      el("a", { href: `${pagePath(table)}/${tab.id}`, ariaCurrent: tab === open ? "page" : null }, tab.label))), pane);
    const left = AbortSignal.any([signal, leaveTab.signal]);
    open.show(pane, table, left);
    onCommit = open.ofLake ? () => open.show(pane, table, left) : null;
  };
  page.append(summary, details);
  watch(apiPath(path), signal, (fresh) => {
    const isReshaped = fresh.columns.length !== table?.columns.length || !fresh.lake !== !table.lake;
    const hasCommitted = fresh.lake?.snapshot_id !== table?.lake?.snapshot_id;
    table = fresh;
    update(summary,
      el(".row", el("h1", el("span.quiet", `${table.database}.`), table.name), statePill(table.lake),
        el("span.quiet", table.comment)),
      diagnosis(table), plots(table), el(".columns", streamLayout(table), lakeLayout(table)), pastError(table));
    if (isReshaped) openTab(wanted);
    else if (hasCommitted) onCommit?.();
  });
  return openTab;
}
