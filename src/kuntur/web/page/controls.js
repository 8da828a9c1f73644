// What buttons and keys do. One listener serves the whole page, so that views are only elements.

import { post, remembered } from "./api.js";
import { showValues } from "./charts.js";
import { capital, count } from "./format.js";
import { changed } from "./place.js";

const PAST = { hold: "held", release: "released", remove: "removed" };
const TOAST_MS = 5000;
const TYPING_MS = 200;
const byId = (id) => document.getElementById(id);
const refresh = () => dispatchEvent(new Event("outdated"));
let toConfirm, toastTimer, typingTimer;

const COMMANDS = {
  act({ action, kind, id }) {
    if (action !== "remove") return act(action, kind, id);
    toConfirm = [action, kind, id];
    byId("question").textContent = kind === "job" ? `Remove job ${id}?` : `Remove all jobs of batch ${id}?`;
    byId("confirm").showModal();
  },
  confirm() {
    COMMANDS.close();
    act(...toConfirm);
  },
  close: () => document.querySelector("dialog[open]").close(),
  keys: () => byId("keys").showModal(),
  skip: () => document.querySelector("main").focus(),
  pause() {
    document.body.toggleAttribute("data-paused");
    refresh();
  },
  theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const other = (remembered.get("theme") || system) === "dark" ? "light" : "dark";
    remembered.set("theme", other === system ? "" : other);
    applyTheme();
  },
};

const KEYS = {
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  "/": () => document.querySelector("main input")?.focus(),
};

const applyTheme = () => (document.documentElement.dataset.theme = remembered.get("theme") ?? "");

async function act(action, kind, id) {
  try {
    const { done, denied } = await post("actions", kind === "job" ? { action, jobs: [id] } : { action, batch: Number(id) });
    const refused = denied ? ` You have no right to change ${count(denied, "job")}.` : "";
    toast((done ? `${capital(PAST[action])} ${count(done, "job")}.` : `No job was ${PAST[action]}.`) + refused);
  } catch (problem) {
    toast(`${capital(problem.message)}. ${problem.remedy ?? ""}`);
  }
  refresh();
}

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), TOAST_MS);
}

function moveFocus(step) {
  const rows = [...document.querySelectorAll("main a.row")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

function onClick({ target }) {
  const button = target.closest("[data-do]");
  if (button && button.ariaDisabled !== "true") COMMANDS[button.dataset.do](button.dataset);
  else if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector("a.row")?.click();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input")) {
    if (event.key === "Enter" || event.key === "Escape") COMMANDS.skip();
    return;
  }
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  const effect = control ? () => control.click() : KEYS[event.key];
  if (effect) {
    event.preventDefault();
    effect();
  }
}

function onInput({ target }) {
  history.replaceState(null, "", changed({ [target.dataset.field]: target.value.trim() }));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(refresh, TYPING_MS);
}

export function listen() {
  applyTheme();
  addEventListener("click", onClick);
  addEventListener("keydown", onKey);
  addEventListener("input", onInput);
  for (const name of ["pointermove", "scroll", "hashchange"]) addEventListener(name, showValues);
}
