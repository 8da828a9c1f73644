import { attempt, get } from "./api.js";
import { h } from "./dom.js";
import { ago, capital, clock, count, lasting, number, percent, size } from "./format.js";
import { actions, card, choice, crumbs, empty, gauge, heading, pill, trouble } from "./parts.js";
import { changed } from "./place.js";
import { slowPart } from "./slow.js";

const PHASE_STATES = { waiting: "idle", held: "held", "earlier runs": "removed", run: "running" };
const RESOURCES = { cpus: "Cores", memory: "Memory", disk: "Disk", gpus: "GPUs" };
const latestWhy = slowPart(10);

export async function job({ stream = "stdout", attributes }, id) {
  const [found, output] = await Promise.all([get(`jobs/${id}`), attempt(`jobs/${id}/output`, { stream })]);
  const { state } = found;
  const why = (await latestWhy(`jobs/${id}/why`, state)) ?? { lines: ["Looking into it…"] };
  const facts = [found.owner, `submitted ${ago(found.submitted, found.time)}`, found.machine,
    found.starts > 1 && `started ${count(found.starts, "time")}`];
  return [
    crumbs(["Batches", "#/batches"], [`Batch ${found.batch}`, `#/batches/${found.batch}`]),
    heading([h("span", h("span.soft", `${found.id} `), found.name), pill(state)], facts.filter(Boolean).join(" · "),
      actions("job", found.id, {
        hold: state === "idle" || state === "running",
        release: state === "held",
        remove: found.queued && state !== "removed",
      })),
    h("section.card.body.why", { "data-state": state, "aria-label": "Why" },
      why.problem ? trouble(why.problem) : why.lines.map(sentence)),
    h("div.split",
      card("Timeline", found.submitted && h("small", `from ${clock(found.submitted, { seconds: true })}`), timeline(found)),
      card("Use against request", null, h("div.body.gauges", found.resources.map(resource)))),
    card("Output", choice("Stream", "stream", [["stdout", "stdout"], ["stderr", "stderr"]], "stdout"),
      h("p.command", h("span.faint", "$ "), found.command), ending(output)),
    card("Attributes", h("a.button", { href: changed({ attributes: attributes ? null : "yes" }) }, attributes ? "Hide" : "Show"),
      attributes && h("dl.body.attributes",
        Object.entries(found.attributes).map(([name, text]) => [h("dt", name), h("dd", text)]))),
  ];
}

function sentence(line) {
  if (line.startsWith("    ")) return h("pre", line.slice(4));
  const [, words, command] = line.match(/^(.*?: )((?:condor_\w+|kuntur|cat) .*)$/s) ?? [];
  return h("p", command ? [words, h("code", command)] : line);
}

function timeline({ timeline: spans, failed_in, state }) {
  const whole = spans.reduce((sum, span) => sum + span.seconds, 0);
  const colour = (phase) => (phase === failed_in && state !== "succeeded" ? "failed" : PHASE_STATES[phase] ?? "staging");
  return h("ol.body.timeline", spans.map(({ phase, start, seconds }) =>
    h("li", h("span", capital(phase)),
      h("div.bar", h("i", { "data-state": colour(phase),
        style: { marginLeft: `min(${percent(start - spans[0].start, whole)}, 100% - 4px)`, width: percent(seconds, whole) } })),
      h("span.figure", lasting(seconds)))));
}

function resource({ name, unit, requested, used }) {
  const show = unit === "MiB" ? size : (value) => number(value, 2);
  const text = used === null ? `${show(requested)} requested` : `${show(used)} of ${show(requested)}`;
  return gauge(RESOURCES[name], text, used, requested, used > requested * 1.1 ? "failed" : "running");
}

function ending({ problem, text, note, cut }) {
  if (problem) return trouble(problem);
  if (!text) return empty(text === "" ? "It is empty" : "Nothing to show", note && (note.startsWith("/") ? note : `${capital(note)}.`));
  return h("div.output", { tabindex: 0, role: "group", "aria-label": "The end of the output" }, h("pre", cut && "…", text));
}
