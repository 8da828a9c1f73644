// A DAG, drawn from left to right. The server gives each node its layer, and merges those of a large DAG.

import { h } from "./dom.js";
import { count } from "./format.js";
import { card, empty, trouble } from "./parts.js";
import { slowPart } from "./slow.js";

const [WIDTH, HEIGHT, COLUMN, ROW, MARGIN] = [150, 42, 206, 54, 20];
const LABEL_LENGTH = 17;
const SWEEPS = 2;
const latestGraph = slowPart(4);

export async function graphCard(id) {
  const { problem, nodes, edges, merged } = (await latestGraph(`batches/${id}/graph`)) ?? {};
  if (problem) return card("Graph", null, trouble(problem));
  if (!nodes) return card("Graph", null, empty("Reading the DAG…"));
  const { places, width, height } = arrange(nodes, edges);
  return card("Graph", merged && h("small", "Nodes of one depth and state are drawn as one"),
    h("div.graph", { tabindex: 0, role: "group", "aria-label": "The DAG's nodes" },
      h("svg", { viewBox: `0 0 ${width} ${height}`, style: { width: `${width}px`, minWidth: `${width * 0.75}px` } },
        h("path.edges", { d: edges.map(([from, to]) => curve(places[from], places[to])).join("") }),
        nodes.map((node, index) => box(node, places[index])))));
}

// Each layer is sorted by where its neighbours are, which untangles most edges.
function arrange(nodes, edges) {
  const layers = [...Map.groupBy(nodes.keys(), (index) => nodes[index].layer)].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  const parents = Map.groupBy(edges, ([, to]) => to);
  const children = Map.groupBy(edges, ([from]) => from);
  const rows = [];
  const number = (layer) => layer.forEach((index, row) => (rows[index] = row - (layer.length - 1) / 2));
  const sweep = (order, links, end) => order.forEach((layer) => {
    const mean = (own) => own.reduce((sum, edge) => sum + rows[edge[end]], 0) / own.length;
    const pull = new Map(layer.map((index) => [index, links.has(index) ? mean(links.get(index)) : rows[index]]));
    number(layer.sort((a, b) => pull.get(a) - pull.get(b)));
  });
  layers.forEach(number);
  for (let turn = 0; turn < SWEEPS; turn++) {
    sweep(layers.toReversed(), children, 1);
    sweep(layers, parents, 0);
  }
  const tallest = Math.max(...layers.map((layer) => layer.length));
  const places = [];
  layers.forEach((layer, column) => layer.forEach((index) => {
    places[index] = { x: MARGIN + column * COLUMN, y: MARGIN + (rows[index] + (tallest - 1) / 2) * ROW };
  }));
  return { places, width: 2 * MARGIN + (layers.length - 1) * COLUMN + WIDTH, height: 2 * MARGIN + (tallest - 1) * ROW + HEIGHT };
}

// An edge that skips layers runs between two rows, so that it does not seem to belong to the nodes there.
function curve(from, to) {
  const gap = COLUMN - WIDTH;
  const bend = (x, y) => `c${gap / 2} 0 ${gap / 2} ${y - x} ${gap} ${y - x}`;
  const [start, end] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const lane = end + ROW / 2;
  const way = to.x - from.x > COLUMN ? `${bend(start, lane)}H${to.x - gap}${bend(lane, end)}` : bend(start, end);
  return `M${from.x + WIDTH} ${start}${way}m-5 -4l5 4l-5 4`;
}

function box({ name, state, detail, job, nodes }, { x, y }) {
  const text = nodes > 1 ? count(nodes, "node") : name;
  const letters = [...text];
  const about = [nodes > 1 ? `${text}, such as ${name}` : name, state, detail].filter(Boolean).join(": ");
  return h(job ? "svg:a.node.row" : "g.node",
    { href: job && `#/jobs/${job}`, "data-state": state, "aria-label": about, transform: `translate(${x} ${y})` },
    h("title", about),
    h("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
    h("circle", { cx: 14, cy: HEIGHT / 2, r: 4 }),
    h("text", { x: 26, y: 18 }, letters.length > LABEL_LENGTH ? `${letters.slice(0, LABEL_LENGTH - 1).join("")}…` : text),
    h("text.state", { x: 26, y: 33 }, state));
}
