// A batch's report. It reads every job, so a large batch gets one only on request.

import { h } from "./dom.js";
import { capital, count, lasting, number, size } from "./format.js";
import { card, empty, pill, table, trouble } from "./parts.js";
import { changed } from "./place.js";
import { slowPart } from "./slow.js";

const UNASKED_UP_TO = 2000;
const latestReport = slowPart(20);

export async function reportCard(batch, { asked }) {
  if (batch.total > UNASKED_UP_TO && !asked) {
    return card("Report", h("a.button", { href: changed({ report: "yes" }) }, `Read all ${count(batch.total, "job")}`));
  }
  const report = await latestReport(`batches/${batch.id}/report`);
  if (!report) return card("Report", null, empty("Reading the jobs…"));
  if (report.problem) return card("Report", null, trouble(report.problem));
  const { memory, cpus } = report;
  return card("Report", null,
    h("div.body.four",
      measure("Waiting", report.waiting, lasting),
      measure("Running", report.running, lasting),
      measure("Peak memory", memory.used, size, advice(memory, `request_memory = ${memory.enough} MB`, size)),
      measure("Cores used", cpus.used, (value) => number(value, 2), advice(cpus, `request_cpus = ${cpus.enough}`, number))),
    report.causes.length > 0 && table([
      ["What went wrong", "fill", (cause) => h("a.row.wraps", { href: `#/jobs/${cause.example}` }, capital(cause.text))],
      ["State", "wide", (cause) => pill(cause.state)],
      ["Jobs", "number", (cause) => number(cause.jobs)],
    ], report.causes, (cause) => cause.example),
    report.jobs_of_other_causes > 0 && h("footer.pager", `${count(report.jobs_of_other_causes, "more job")} had other causes.`));
}

const measure = (title, spread, show, more) =>
  h("div.measure", h("h3", title), spread
    ? [h("p.big", h("b", show(spread.median)), h("span", "median")),
      h("small", `90%: ${show(spread.p90)} · most: ${show(spread.most)}`), more]
    : h("small", "Not measured yet"));

const advice = ({ enough, requested, stopped }, line, show) =>
  enough && h("div.advice",
    h("small", `${requested ? `Asked for ${show(requested.most)}. ` : ""}${stopped ? "Try next:" : "Enough so far:"}`),
    h("code", line));
