// Shows the view that the address names, and keeps it up to date.

import { get, remembered } from "./api.js";
import { batch, batches } from "./batches.js";
import { listen } from "./controls.js";
import { h, patch } from "./dom.js";
import { capital } from "./format.js";
import { job } from "./job.js";
import { jobs } from "./jobs.js";
import { overview } from "./overview.js";
import { empty, trouble } from "./parts.js";
import { here } from "./place.js";
import { machines, users } from "./pool.js";

// A view takes the address's fields and the id in its path, and gives elements.
const VIEWS = [
  [/^\/$/, overview],
  [/^\/batches$/, batches],
  [/^\/batches\/(\d+)$/, batch],
  [/^\/jobs$/, jobs],
  [/^\/jobs\/(\d+\.\d+)$/, job],
  [/^\/machines$/, machines],
  [/^\/users$/, users],
];
const INTERVAL_MS = 1500;
const REST_FACTOR = 4; // a slow answer is followed by a rest, so that watching a large pool does not load it
const LONGEST_REST_MS = 30000;

const main = document.querySelector("main");
const [banner, live, who] = ["problem", "live", "who"].map((id) => document.getElementById(id));
let latestTurn = 0;
let timer, shownPath;

async function refresh() {
  clearTimeout(timer);
  takeToken();
  const [turn, began, { path, fields }] = [++latestTurn, performance.now(), here()];
  const [pattern, view] = VIEWS.find(([each]) => each.test(path)) ?? [];
  markCurrentView(path);
  main.ariaBusy = String(path !== shownPath);
  let content, problem;
  try {
    if (!who.textContent) who.textContent = (await get("about")).user;
    content = view ? await view(fields, path.match(pattern)[1]) : notice(empty("There is no such page"));
  } catch (error) {
    if (error.status === undefined) throw error;
    problem = error;
  }
  if (turn !== latestTurn) return;
  // While a daemon is away, what was last seen is of more use than an error.
  const keepsOld = problem && path === shownPath && (problem.status === 0 || problem.status === 503);
  banner.hidden = !keepsOld;
  const warning = keepsOld ? `Not up to date: ${problem.message}. ${problem.remedy ?? ""}` : "";
  if (banner.textContent !== warning) banner.textContent = warning;
  if (!keepsOld) show(path, content ?? notice(problem.status === 401 ? askForToken() : trouble(problem)));
  const isPaused = document.body.hasAttribute("data-paused");
  const state = problem && problem.status !== 404 && problem.status !== 400 ? "offline" : isPaused ? "paused" : "live";
  live.textContent = capital((live.dataset.link = state));
  const rest = Math.min(LONGEST_REST_MS, Math.max(INTERVAL_MS, (performance.now() - began) * REST_FACTOR));
  if (!isPaused && !document.hidden) timer = setTimeout(refresh, rest);
}

function show(path, content) {
  const hasMoved = shownPath !== undefined && path !== shownPath;
  if (hasMoved) main.replaceChildren();
  patch(main, content);
  main.ariaBusy = "false";
  const title = main.querySelector("h1")?.firstChild.textContent;
  document.title = title ? `${title} · Kuntur` : "Kuntur";
  shownPath = path;
  if (hasMoved) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
}

const notice = (content) => [h("section.card.notice", { "data-key": "notice" }, content)];
const askForToken = () =>
  empty("This page needs its token", "Open the whole address that ", h("code", "kuntur web"), " printed when it last started.");

// It comes after "#", which a browser sends to no server, and it is taken out of the address bar at once.
function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  remembered.set("token", location.hash.slice("#token=".length));
  history.replaceState(null, "", "#/");
}

function markCurrentView(path) {
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash.split("/")[1] === path.split("/")[1] ? "page" : null;
  }
}

listen();
addEventListener("hashchange", refresh);
addEventListener("outdated", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !document.body.hasAttribute("data-paused")) refresh();
});
refresh();
