import { get } from "./api.js";
import { h } from "./dom.js";
import { ago, capital, lasting } from "./format.js";
import { PAGE, choice, empty, filter, heading, named, pager, pill, table } from "./parts.js";
import { changed, here } from "./place.js";

const STATES = ["running", "idle", "held", "succeeded", "failed", "removed"];

export async function jobs({ state, owner, after }) {
  const page = await get("jobs", { state, owner, after, limit: PAGE });
  return [
    heading("Jobs", "The queue, then the history", stateChoice(), filter("owner", "owner")),
    h("section.card", jobList(page, { withOwner: true })),
  ];
}

export const stateChoice = () => choice("State", "state", [["", "All"], ...STATES.map((state) => [state, capital(state)])]);

export function jobList({ jobs: rows, next, time }, { withOwner }) {
  const { state, after } = here().fields;
  const about = (job) => (job.detail ? capital(job.detail) : job.command);
  return [
    rows.length ? table([
      ["Job", "", (job) => h("a.row.id", { href: `#/jobs/${job.id}` }, job.id)],
      ["Name", "fill", (job) => named(null, job.name, about(job))],
      ["State", "", (job) => pill(job.state)],
      ...(withOwner ? [["Owner", "wider cut", (job) => job.owner]] : []),
      ["Machine", "wider cut soft", (job) => job.machine.replace(/^slot[\d_]+@/, "")],
      ["Run time", "number wide", (job) => (job.run_seconds === null ? "" : lasting(job.run_seconds))],
      ["Changed", "number wide soft", (job) => ago(job.since, time)],
    ], rows, (job) => job.id) : empty(state ? `No ${state} jobs` : "No jobs"),
    pager("", [["First", after && changed({})], ["Next", next && changed({ after: next })]]),
  ];
}
