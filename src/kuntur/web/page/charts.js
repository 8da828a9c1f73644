// Charts over time. The drawing stretches and the labels are HTML, so nothing has to be measured.

import { h, patch } from "./dom.js";
import { clock, number, short } from "./format.js";

const drawn = new Map(); // by title, for the pointer

// `layers` are stacked, and each is [state, point => value]. A point's value holds for the `step` before it.
export function chart({ title, figure, unit, layers, points, step, from, to, bars = false }) {
  const total = (point, upTo = layers.length) => layers.slice(0, upTo).reduce((sum, [, of]) => sum + of(point), 0);
  const top = ceiling(Math.max(0, ...points.map((point) => total(point))));
  const x = (time) => (Math.max(0, Math.min(1, (time - from) / (to - from))) * 100).toFixed(2);
  const y = (value) => (100 - (value / top) * 100).toFixed(2);
  drawn.set(title, { layers, points, from, to, unit });

  const shapes = layers.map(([state, of], place) => {
    if (bars) {
      const columns = points.filter((point) => of(point) > 0).map((point) =>
        `M${x(point.time - step * 0.9)} ${y(total(point, place))}V${y(total(point, place + 1))}` +
        `H${x(point.time - step * 0.1)}V${y(total(point, place))}z`);
      return h("path.columns", { "data-state": state, d: columns.join("") });
    }
    if (!points.length) return null;
    const start = x(points[0].time - step);
    const line = `M${start} ${y(of(points[0]))}${points.map((point) => `L${x(point.time)} ${y(of(point))}`).join("")}`;
    return h("g", { "data-state": state }, h("path.area", { d: `${line}V100H${start}z` }), h("path.line", { d: line }));
  });
  return h("section.card.chart", { "aria-label": title },
    h("h2", { "data-state": layers[0][0] }, title),
    h("p.big", h("b", number(figure)), h("span", unit)),
    h("div.frame",
      h("div.scale", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", short(value)))),
      h("div.plot", { "data-chart": title, role: "img", "aria-label": `${title} from ${clock(from)} until now` },
        h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
          h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }), shapes)),
      h("div.times", { "aria-hidden": "true" }, [clock(from), clock((from + to) / 2), "now"].map((text) => h("span", text)))));
}

// A round number above `value` whose half is whole and round too.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1.2, 1.6, 2, 3, 4, 5, 6, 8, 10, 12].map((each) => each * power).find((each) => each > value && each % 2 === 0);
}

export function showValues(event) {
  const tip = document.getElementById("tip");
  const plot = event.target.closest?.("[data-chart]");
  const { layers, points, from, to } = drawn.get(plot?.dataset.chart) ?? {};
  tip.hidden = !points?.length;
  if (tip.hidden) return;
  const box = plot.getBoundingClientRect();
  const time = from + ((event.clientX - box.left) / box.width) * (to - from);
  const point = points.find((each) => each.time >= time) ?? points.at(-1);
  patch(tip, [h("small", clock(point.time, { seconds: true })), h("ul.legend",
    layers.map(([state, of]) => h("li", { "data-state": state }, h("b", number(of(point), 1)), ` ${state}`)))]);
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${box.top}px`;
}
