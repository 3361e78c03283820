// Plots of a table's history.

import { duration, el } from "./dom.js";

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** A round number that no sample is above. */
function ceiling(history, key) {
  const most = Math.max(1, ...history.map((sample) => sample[key]));
  const power = 10 ** Math.floor(Math.log10(most));
  return Math.ceil(most / power) * power;
}

const spanOf = (history) => Math.max(60_000, history.at(-1)?.time_ms - history[0]?.time_ms || 0);

function curve(history, key, style) {
  const [top, span] = [ceiling(history, key), spanOf(history)];
  const points = history.map((sample) => [
    (100 - (100 * (history.at(-1).time_ms - sample.time_ms)) / span).toFixed(2),
    (100 - (100 * sample[key]) / top).toFixed(2),
  ]);
  const line = points.join(" ");
  const frame = { class: style, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true };
  return shape("svg", frame,
    shape("polygon", { class: "area", points: `${points[0]?.[0] ?? 100},100 ${line} 100,100` }),
    shape("polyline", { class: "curve", points: line }));
}

export const sparkline = (history, key) => curve(history, key, "spark stream");

export const plot = (history, key, tone, format) =>
  el(".plot",
    el(".top", format(ceiling(history, key))),
    curve(history, key, tone),
    el(".times", el("span", `${duration(spanOf(history) / 1000)} ago`), el("span", "now")));
