// Shows the page that the address names: #/, #/nodes or #/tables/DATABASE/TABLE/TAB.

import { el } from "./dom.js";
import { showNodes } from "./nodes.js";
import { showOverview } from "./overview.js";
import { showTable } from "./table.js";

let shown = {};

function route() {
  const [, section, database, name, tab] = location.hash.split("/");
  const isTable = section === "tables" && Boolean(name);
  const title = isTable ? `${database}.${name}` : section === "nodes" ? "Nodes" : "Tables";
  if (shown.title !== title) {
    shown.leave?.abort();
    const [page, leave] = [el(".stack"), new AbortController()];
    document.title = `${title} · Tarn`;
    document.querySelector("main").replaceChildren(page);
    document.getElementById("trouble").hidden = true;
    document.getElementById("to-nodes").ariaCurrent = section === "nodes" ? "page" : null;
    document.getElementById("to-tables").ariaCurrent = section === "nodes" ? null : "page";
    const show = isTable ? showTable : section === "nodes" ? showNodes : showOverview;
    shown = { title, leave, openTab: show(page, leave.signal, { database, name }) };
  }
  shown.openTab?.(tab);
}

addEventListener("hashchange", route);
route();
