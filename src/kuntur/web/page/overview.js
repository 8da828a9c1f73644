import { attempt, get } from "./api.js";
import { batchTable, noBatches } from "./batches.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { count, number, size } from "./format.js";
import { card, choice, empty, gauge, heading, trouble } from "./parts.js";

const WINDOWS = [["600", "10 min"], ["3600", "1 h"], ["21600", "6 h"], ["86400", "24 h"]];
const POINTS_A_COLUMN = 3;

export async function overview({ seconds = "600" }) {
  const [activity, batches, machines, users] = await Promise.all([
    get("activity", { seconds }),
    get("batches", { limit: 6 }),
    attempt("machines", { limit: 1 }),
    attempt("users", { limit: 4 }),
  ]);
  const { held } = activity.jobs;
  return [
    heading("Overview", null,
      held > 0 && h("a.button.alert", { href: "#/jobs?state=held", "data-state": "held" }, `${count(held, "job")} held`),
      choice("Period", "seconds", WINDOWS, "600")),
    h("div.three", charts(activity, Number(seconds))),
    h("div.split",
      card("Batches", batches.total > 0 && h("a", { href: "#/batches" }, `All ${number(batches.total)}`),
        batches.total ? batchTable(batches.batches, activity.time, { brief: true }) : noBatches()),
      h("div.stack", capacity(machines), shares(users, machines.pool))),
  ];
}

function charts({ series, step, time, jobs, ended_last_minute }, seconds) {
  const period = { from: time - seconds, to: time };
  const level = (title, state) =>
    chart({ title, figure: jobs[state], unit: jobs[state] === 1 ? "job" : "jobs", step, points: series, ...period,
      layers: [[state, (point) => point[state]]] });
  const length = step * POINTS_A_COLUMN;
  const groups = Map.groupBy(series, (point) => Math.ceil(point.time / length));
  const columns = [...groups].map(([place, points]) => ({ time: place * length, points }));
  const rate = (state) => [state, ({ points }) => (points.reduce((sum, point) => sum + point[state], 0) * 60) / length];
  return [
    level("Running", "running"),
    level("Idle", "idle"),
    chart({ title: "Throughput", figure: ended_last_minute, unit: "jobs a minute", bars: true, step: length,
      points: columns, layers: [rate("succeeded"), rate("failed"), rate("removed")], ...period }),
  ];
}

function capacity({ problem, pool }) {
  if (problem) return card("Capacity", null, trouble(problem));
  const of = (label, { used, total }, show) => total > 0 && gauge(label, `${show(used)} of ${show(total)}`, used, total);
  return card("Capacity", h("a", { href: "#/machines" }, count(pool.machines, "machine")),
    pool.machines
      ? h("div.body.gauges", of("Cores", pool.cpus, number), of("Memory", pool.memory, size), of("GPUs", pool.gpus, number))
      : empty("No machines", "Add one with ", h("code", "kuntur invite"), "."));
}

function shares({ problem, users }, pool) {
  if (problem) return card("Shares", null, trouble(problem));
  const busy = users.filter((user) => user.cores || user.idle);
  return card("Shares", h("a", { href: "#/users" }, "All users"),
    busy.length
      ? h("div.body.gauges", busy.map((user) => gauge(user.name, count(user.cores, "core"), user.cores, pool?.cpus.total)))
      : empty("Nobody is using the pool"));
}
