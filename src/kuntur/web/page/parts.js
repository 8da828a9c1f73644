// What the views are made of.

import { h } from "./dom.js";
import { capital, number, percent } from "./format.js";
import { changed, here } from "./place.js";

export const PAGE = 50;
export const STATES = ["succeeded", "failed", "removed", "futile", "running", "held", "idle", "waiting"];

export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", title), about && h("p", about)), h("div.buttons", tools));

export const crumbs = (...links) =>
  h("nav.crumbs", { "aria-label": "Where this is" }, links.map(([text, href]) => h("a", { href }, text)));

export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title, "aria-label": title }, h("header", h("h2", title), aside), body);

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p", advice));
export const trouble = (problem) => empty(capital(problem.message), problem.remedy);
export const pill = (state, text = capital(state)) => h("span.pill", { "data-state": state }, text);
export const tally = (many) => (many ? number(many) : h("span.faint", "–"));

export const meter = (used, total, state = "running") =>
  h("div.bar", { "aria-hidden": "true" },
    used > 0 && h("i", { "data-state": state, style: { width: percent(used, total) } }));

export const gauge = (label, text, used, total, state) =>
  h("div.gauge", h("div", label && h("span", label), h("span.figure", text)), meter(used, total, state));

export function progress(counts) {
  const present = STATES.filter((state) => counts[state]);
  const text = present.map((state) => `${number(counts[state])} ${state}`).join(", ");
  return h("div.bar.stacked", { role: "img", "aria-label": text || "no jobs", title: text },
    present.map((state) => h("i", { "data-state": state, style: { flexGrow: counts[state] } })));
}

export const legend = (counts, states = STATES) =>
  h("ul.legend", states.filter((state) => counts[state]).map((state) =>
    h("li", { "data-state": state }, h("b", number(counts[state])), ` ${state}`)));

// A column is [title, classes, cell]: "number" aligns right, and "wide" and "wider" are left out on narrow screens.
export const table = (columns, rows, key) =>
  h("table",
    h("thead", h("tr", columns.map(([title, classes]) => h("th", { scope: "col", class: classes }, title)))),
    h("tbody", rows.map((row) => h("tr", { "data-key": key(row) },
      columns.map(([, classes, cell]) => h("td", { class: classes }, cell(row)))))));

export const named = (href, name, about) =>
  h("div.named", h(href ? "a.row" : "span", { href, title: name }, name), about && h("small", about));

export function choice(label, field, options, usual = "") {
  const chosen = here().fields[field] ?? usual;
  return h("nav.choice", { "aria-label": label }, options.map(([value, text]) =>
    h("a", { href: changed({ [field]: value }), "aria-current": value === chosen && "true" }, text)));
}

export const filter = (field, noun) =>
  h("input", { type: "search", "data-field": field, value: here().fields[field], placeholder: `Filter by ${noun}`,
    "aria-label": `Filter by ${noun}`, maxlength: 256, spellcheck: "false", autocapitalize: "off" });

export const pager = (text, links) =>
  links.some(([, href]) => href) && h("footer.pager", h("span", text), h("div.buttons",
    links.map(([label, href]) => h("a.button", { href, "aria-disabled": !href && "true" }, label))));

export function offsetPager(total) {
  const offset = Number(here().fields.offset ?? 0);
  return pager(`${number(Math.min(offset + 1, total))}–${number(Math.min(offset + PAGE, total))} of ${number(total)}`, [
    ["Previous", offset > 0 && changed({ offset: Math.max(0, offset - PAGE) })],
    ["Next", offset + PAGE < total && changed({ offset: offset + PAGE })],
  ]);
}

export const actions = (kind, id, possible) =>
  possible.remove && Object.entries(possible).map(([action, can]) =>
    h(action === "remove" ? "button.danger" : "button",
      { "data-do": "act", "data-action": action, "data-kind": kind, "data-id": id, "aria-disabled": !can && "true" },
      capital(action)));
