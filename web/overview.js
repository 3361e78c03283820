// All tables, with what is wrong at the top.

import { count, counted, diagnosis, duration, el, grid, pagePath, size, statePill, tile, update, watch } from "./dom.js";
import { sparkline } from "./plot.js";

const rateOf = (table) => table.history.at(-1)?.rows_per_second ?? 0;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function verdict(tables) {
  const lakes = tables.filter((table) => table.lake);
  const stuck = (table) => Number(table.lake.state === "stuck");
  const troubled = lakes.toSorted((a, b) => stuck(b) - stuck(a)).map(diagnosis).filter(Boolean);
  if (troubled.length > 5) troubled.splice(5, Infinity, el("p.quiet", `And ${troubled.length - 5} more, below.`));
  if (troubled.length || !lakes.length) return troubled;
  const oldest = Math.max(...lakes.map((table) => table.lake.lag_seconds));
  return el(".card.notice.good", el("h2", "Tiering is healthy"),
    el("p", `${counted(lakes.length, "table")} with a lake, none more than ${duration(Math.ceil(oldest))} behind.`));
}

const line = (table) => [
  el("a", { href: pagePath(table) }, el("span.quiet", `${table.database}.`), el("b", table.name)),
  table.kind === "log" ? "Log" : "Primary key",
  count(table.rows_written),
  count(rateOf(table)),
  sparkline(table.history, "rows_per_second"),
  statePill(table.lake),
  table.lake && el("span", table.lake.format, " ", el("code.quiet", table.lake.partition_spec)),
  table.lake && `${counted(table.lake.lag_rows, "row")}, ${duration(table.lake.lag_seconds)}`,
];

const welcome = () => el(".card", el("h1", "No tables yet"),
  el("p.quiet", "Or none that you may see. This makes one from a file, with a lake:"),
  el("pre", "tarn produce events events.csv --create"));

export function showOverview(page, signal) {
  watch("v1/tables", signal, ({ tables }) => {
    if (!tables.length) return update(page, welcome());
    update(page,
      el(".stack", verdict(tables)),
      el(".columns",
        tile("Rows written a second", count(sum(tables.map(rateOf)))),
        tile("Rows on their way to the lake", count(sum(tables.map((table) => table.lake?.lag_rows ?? 0)))),
        tile("Size of the logs", size(sum(tables.map((table) => table.log_bytes))))),
      el(".card.flush", grid(
        ["Table", "Kind", "#Rows written", "#A second", "Last minute", "Tiering", "Lake", "#Lag"],
        tables.map(line), ".whole")));
  });
}
