// The machines, and the users who share them.

import { attempt, get } from "./api.js";
import { h } from "./dom.js";
import { capital, count, number, percent, size } from "./format.js";
import { PAGE, empty, filter, gauge, heading, meter, named, offsetPager, pill, table, tally } from "./parts.js";

const COLOURS = { free: "succeeded", busy: "running", full: "running", closed: "held" };

export async function machines({ search, offset }) {
  const { pool, total, machines: rows } = await get("machines", { search, offset, limit: PAGE });
  const use = (name, show) => ({ [name]: { used, total: all } }) =>
    all ? gauge(null, `${show(used)} of ${show(all)}`, used, all) : tally(0);
  const about = (machine) => capital(machine.detail) || [machine.system, ...machine.users].join(" · ");
  return [
    heading("Machines", `${count(pool.machines, "machine")}, ${number(pool.cpus.used)} of ${count(pool.cpus.total, "core")} in use`,
      filter("search", "name")),
    h("section.card", total ? [table([
      ["Machine", "fill", (machine) => named(null, machine.name, about(machine))],
      ["State", "", (machine) => pill(COLOURS[machine.state], capital(machine.state))],
      ["Cores", "use", use("cpus", number)],
      ["Memory", "use wide", use("memory", size)],
      ...(pool.gpus.total ? [["GPUs", "use wider", use("gpus", number)]] : []),
      ["Jobs", "number wide", (machine) => tally(machine.jobs)],
      ["Load", "number wider soft", (machine) => machine.load?.toFixed(1)],
    ], rows, (machine) => machine.name), offsetPager(total)]
      : search ? empty("No machine has that name") : empty("No machines", "Add one with ", h("code", "kuntur invite"), ".")),
  ];
}

export async function users({ search, offset }) {
  const [{ total, users: rows }, { pool }] = await Promise.all([
    get("users", { search, offset, limit: PAGE }),
    attempt("machines", { limit: 1 }),
  ]);
  const all = pool?.cpus.total ?? 0;
  const share = (user) => h("div.gauge",
    h("div", h("span.figure", `${number(user.cores)} in use, ${number(user.cores_due, 1)} due`)),
    h("div.marked", meter(user.cores, all), user.cores_due > 0 && h("b", { style: { left: percent(user.cores_due, all) } })));
  return [
    heading("Users", "The mark is the share that each is due. A lower priority number earns a larger one.", filter("search", "name")),
    h("section.card", total ? [table([
      ["User", "fill", (user) => named(null, user.name, `${number(user.core_hours, 1)} core-hours so far`)],
      ["Cores", "progress", share],
      ["Running", "number wide", (user) => tally(user.running)],
      ["Idle", "number wide", (user) => tally(user.idle)],
      ["Held", "number wider", (user) => tally(user.held)],
      ["Priority", "number wider soft", (user) => user.priority && number(user.priority)],
    ], rows, (user) => user.name), offsetPager(total)] : empty(search ? "No user has that name" : "Nobody has used the pool yet")),
  ];
}
