// The tabs of a table that read rows.

import { address, apiPath, count, counted, el, get, grid, meter, moment, size, update } from "./dom.js";

const MOST_ROWS = 100;

/** A JSON line's names and values, in order. Values stay JSON text, as JavaScript rounds numbers. */
function membersOf(line) {
  const members = new Map();
  let [depth, name, start] = [0, null, 0];
  for (const { 0: token, index } of line.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},]/g)) {
    if (token === "{" || token === "[") depth++;
    else if (depth > 1) depth -= token === "}" || token === "]" ? 1 : 0;
    else if (name === null) [name, start] = [JSON.parse(token), index + token.length + 1];
    else if (token[0] !== '"') {
      members.set(name, line.slice(start, index));
      name = null;
    }
  }
  return members;
}

function cell(json = "null") {
  if (json === "null") return el("td.null", "NULL");
  const text = (json[0] === '"' ? JSON.parse(json) : json).slice(0, 2000);
  return el("td", text.length > 40 ? { title: text } : {}, text);
}

function dataGrid(lines) {
  const rows = lines.map(membersOf);
  const names = [...rows[0].keys()];
  return el(".scroll", el("table.data",
    el("thead", el("tr", names.map((name) => el("th", name)))),
    el("tbody", rows.map((row) => el("tr", names.map((name) => cell(row.get(name))))))));
}

const remark = (text) => el("p.padded.quiet", text);
const failure = (error) => el(".padded", el(".card.notice.bad.mono", error.message));

/** Fills `place` with what `draw` makes of a scan's lines, or with the reason why it failed. */
async function scanInto(place, table, signal, query, ifEmpty, draw) {
  const turn = (place.turn = Symbol());
  if (!query.view || !place.firstChild) place.replaceChildren(remark("Reading…"));
  let shown;
  try {
    const text = await (await get(`${apiPath(table)}/rows`, signal, query)).text();
    const lines = text.split("\n").filter(Boolean);
    shown = lines.length ? draw(lines) : remark(ifEmpty);
  } catch (error) {
    shown = failure(error);
  }
  if (place.turn === turn) update(place, shown);
}

export function showRows(pane, table, signal) {
  const filter = el("input.mono", { placeholder: "Filter, such as: id = 7 AND name <> 'x'", ariaLabel: "Filter" });
  const download = el("a.button", "Download CSV");
  const place = el("div");
  const load = (event) => {
    event?.preventDefault();
    download.href = address(`${apiPath(table)}/rows`, { format: "safe-csv", filter: filter.value });
    scanInto(place, table, signal, { limit: MOST_ROWS, filter: filter.value }, "No rows.", dataGrid);
  };
  pane.append(el("form.row.padded", { onsubmit: load }, filter, el("button", `Show up to ${MOST_ROWS}`), download), place);
  load();
}

export async function showTail(pane, table, signal) {
  const state = el("span.quiet", "Connecting…");
  const pause = el("button.end", "Pause");
  const place = el("div");
  let [newest, seen, paused, drawn] = [[], 0, false, 0];
  pause.onclick = () => (pause.textContent = (paused = !paused) ? "Resume" : "Pause");
  pane.append(el(".row.padded", state, pause), place);
  const drawing = setInterval(() => {
    if (paused || drawn === seen) return;
    drawn = seen;
    state.textContent = `${counted(seen, "row")} since this opened, the newest first.`;
    place.replaceChildren(dataGrid(newest.toReversed()));
  }, 300);
  try {
    const { body } = await get(`${apiPath(table)}/tail`, signal);
    state.textContent = "Waiting for new rows…";
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop();
      seen += lines.length;
      newest = newest.concat(lines).slice(-MOST_ROWS);
    }
  } catch (error) {
    pane.firstChild.replaceWith(failure(new Error(`The tail has stopped: ${error.message}`)));
  }
  clearInterval(drawing);
}

export function showSnapshots(pane, table, signal) {
  scanInto(pane, table, signal, { view: "snapshots" }, "The lake has no snapshot yet.", (lines) => {
    const number = (value) => (value === null ? "" : count(value));
    const snapshots = lines.map((line) => ({ ...JSON.parse(line), id: membersOf(line).get("snapshot_id") }));
    snapshots.sort((a, b) => Date.parse(b.commit_time) - Date.parse(a.commit_time));
    return grid(["Committed", "Snapshot", "Operation", "#Rows added", "#Rows in all", "#Files in all"],
      snapshots.slice(0, 500).map((snapshot) => [
        moment(snapshot.commit_time), el("code", snapshot.id), snapshot.operation,
        number(snapshot.added_rows), number(snapshot.total_rows), number(snapshot.total_files),
      ]));
  });
}

export function showFiles(pane, table, signal) {
  const MOST = 2000;
  scanInto(pane, table, signal, { view: "partitions" }, "The lake has no files yet.", (lines) => {
    const partitions = lines.slice(-MOST).map((line) => JSON.parse(line));
    const most = Math.max(1, ...partitions.map((partition) => partition.files));
    return el("div",
      lines.length > MOST && remark(`The last ${count(MOST)} of ${count(lines.length)} partitions.`),
      grid(["Partition", "#Files", "", "#Rows", "#Size", "#Mean file"], partitions.map((partition) => [
        el("code", partition.partition || "(the whole table)"), count(partition.files),
        meter(partition.files / most, "lake"), count(partition.rows), size(partition.bytes),
        size(partition.bytes / Math.max(partition.files, 1)),
      ])));
  });
}
