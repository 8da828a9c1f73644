import { get } from "./api.js";
import { h } from "./dom.js";
import { ago, count, lasting, number } from "./format.js";
import { graphCard } from "./graph.js";
import { jobList, stateChoice } from "./jobs.js";
import * as parts from "./parts.js";
import { reportCard } from "./report.js";

const { actions, card, crumbs, empty, filter, heading, legend, named, offsetPager, pill, progress, table, tally } = parts;

export async function batches({ owner, offset }) {
  const [{ time }, page] = await Promise.all([get("about"), get("batches", { owner, offset, limit: parts.PAGE })]);
  return [
    heading("Batches", `${number(page.queued)} in the queue, ${number(page.total - page.queued)} finished`,
      filter("owner", "owner")),
    h("section.card", page.total ? [batchTable(page.batches, time), offsetPager(page.total)] : noBatches(owner)),
  ];
}

export const noBatches = (owner) => owner
  ? empty(`No batches of ${owner}`, "Give the whole login name.")
  : empty("No jobs yet", "Try ", h("code", "kuntur run -- echo hello"), " or ", h("code", "condor_submit FILE"), ".");

const done = ({ counts }) => counts.succeeded + counts.failed + counts.removed;

function statePill({ queued, paused, counts, total }) {
  const during = ["running", "held", "idle"];
  const state = paused ? "held" : queued
    ? during.find((each) => counts[each]) ?? "idle"
    : ["failed", "removed"].find((each) => counts[each]) ?? (counts.futile ? "removed" : "succeeded");
  return state === "failed" && counts.failed < total ? pill(state, `${number(counts.failed)} failed`) : pill(state);
}

export function batchTable(rows, now, { brief = false } = {}) {
  const counted = (title, state, classes) => [title, `number ${classes}`, (batch) => tally(batch.counts[state])];
  const about = (batch) => `${batch.kind === "dag" ? "DAG " : ""}${batch.id} · ${batch.owner} · ${ago(batch.submitted, now)}`;
  return table([
    ["Batch", "fill", (batch) => named(`#/batches/${batch.id}`, batch.name || "(no name)", about(batch))],
    ["State", "wide", statePill],
    ["Progress", "progress", (batch) =>
      h("div.gauge", h("div", h("span.figure", `${number(done(batch))} of ${number(batch.total)}`)), progress(batch.counts))],
    counted("Running", "running", "wide"),
    counted("Idle", "idle", "wide"),
    ...(brief ? [] : [counted("Held", "held", "wider"), counted("Failed", "failed", "wider")]),
  ], rows, (batch) => batch.id);
}

export async function batch({ state, after, report }, id) {
  const [found, page] = await Promise.all([
    get(`batches/${id}`),
    get("jobs", { batch: id, state, after, limit: parts.PAGE }),
  ]);
  const { counts, queued, paused } = found;
  const isDag = found.kind === "dag";
  const slowCards = await Promise.all([isDag && graphCard(id), reportCard(found, { asked: report })]);
  const took = found.ended && found.submitted ? ` · took ${lasting(found.ended - found.submitted)}` : "";
  return [
    crumbs(["Batches", "#/batches"]),
    heading([h("span", found.name || "(no name)"), statePill(found)],
      `${isDag ? "DAG" : "Cluster"} ${id} · ${found.owner} · submitted ${ago(found.submitted, page.time)}${took}`,
      isDag && h("a.button", { href: `#/jobs/${id}.0` }, "DAGMan's job"),
      actions("batch", id, {
        hold: queued && (isDag ? !paused : counts.running + counts.idle + counts.waiting > 0),
        release: counts.held > 0 || paused || (queued && !isDag && counts.waiting > 0),
        remove: queued,
      })),
    h("section.card.body.summary", { "aria-label": "Progress" },
      h("div", h("p.big", h("b", number(done(found))), h("span", `of ${count(found.total, isDag ? "node" : "job")} done`)),
        legend(counts)),
      progress(counts)),
    slowCards,
    card("Jobs", stateChoice(), jobList(page, { withOwner: false })),
  ];
}
