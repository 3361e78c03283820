// The nodes, and the one that serves this page.

import { count, duration, el, grid, meter, moment, size, tile, update, watch } from "./dom.js";

export function showNodes(page, signal) {
  watch("v1/nodes", signal, ({ nodes, self }) => {
    const used = 1 - self.disk_free_bytes / Math.max(self.disk_bytes, 1);
    update(page,
      el(".row", el("h1", `Node ${self.id}`), el("span.quiet", `Tarn ${self.version}`)),
      el(".columns",
        tile("Disk in use", `${size(self.disk_bytes - self.disk_free_bytes)} of ${size(self.disk_bytes)}`,
          meter(used, used > 0.9 ? "bad" : "stream")),
        tile("Resident memory", size(self.resident_bytes)),
        tile("Up for", duration(Math.max(Date.now() - self.started_ms, 0) / 1000),
          el(".label", `since ${moment(self.started_ms)}`))),
      el(".card.flush", grid(["Node", "Listeners", "#Buckets"], nodes.map((node) => [
        el("span", el("b", `${node.id} `), node.id === self.id && el("span.pill.stream", "This one")),
        el("code", Object.entries(node.listeners).map((pair) => pair.join("://")).join(", ")),
        count(node.buckets),
      ]))));
  });
}
