// Upgrade runs, and each one's hosts by steps.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import { badge, card, code, empty, faint, heading, link, list, notice, spread, table, time } from "../widgets.js";
import { spaced } from "../words.js";

const RECENT = 12;
const COLUMNS = [
  { title: "Fleet", cell: ({ id, fleet }) => link(to.upgrade(id), fleet) },
  { title: "State", cell: ({ state }) => badge(state) },
  { title: "Operator", cell: ({ operator }) => operator, wide: true },
  { title: "Started", cell: ({ started }) => faint(time(started)) },
];
const MARKS = {
  done: ["✓", "good"],
  running: ["▸", "busy"],
  failed: ["✕", "bad"],
  stopped: ["!", "warn"],
  waiting: ["·", "idle"],
};

export function upgradesPage({ signal }) {
  const draw = ({ items }) => card(null, items.length
    ? table("Upgrades", COLUMNS, items)
    : empty("No upgrades yet", "Run ", code("trueup upgrade run FLEET"), " with this server's ", code("--db"), ", and watch it here."),
  );
  return [
    heading("Upgrades", "Runs over the cloud's own hosts, newest first."),
    live({ signal, concerns: on("upgrades"), load: () => get("/upgrades"), draw }),
  ];
}

export function upgradePage({ params: { id }, signal }) {
  const draw = (run) => [
    heading(run.fleet, [
      badge(run.state),
      h("span", {}, link(to.upgrades(), "upgrade"), ` · started by ${run.operator}, `, time(run.started)),
    ]),
    !["running", "done"].includes(run.state) && notice(run.error ? "bad" : "warn", "The run has stopped",
      run.error && h("pre", {}, run.error),
      h("p", {}, "To go on from here, run ", code("trueup upgrade run"), " again."),
    ),
    card("Hosts", run.hosts.length ? grid(run) : empty("No host needed a change", "There is nothing to do.")),
    run.events.length > 0 && card("Latest events", list(run.events.slice(-RECENT).reverse(), eventLine)),
  ];
  return live({ signal, concerns: on("upgrades"), load: () => get(path`/upgrades/${id}`), draw });
}

function grid(run) {
  const cell = (step) => ({ steps }) => {
    if (!steps[step]) return null;
    const state = stateOf(steps[step].state, run);
    const [symbol, tone] = MARKS[state];
    const title = [state, steps[step].detail].filter(Boolean).join(": ");
    return h("span", { class: `step ${tone}`, role: "img", title }, symbol);
  };
  const used = run.steps.filter((step) => run.hosts.some(({ steps }) => steps[step]));
  const columns = [
    { title: "Host", cell: ({ host, application }) => [host, " ", faint(application)] },
    ...used.map((step) => ({ title: spaced(step), cell: cell(step) })),
  ];
  return [
    h("div", { class: "steps" }, table("Hosts by steps", columns, run.hosts)),
    h("p", { class: "help" }, Object.entries(MARKS).map(([state, [symbol]]) => `${symbol} ${state}`).join(",  ")),
  ];
}

function stateOf(state, run) {
  if (["started", "busy", "note"].includes(state)) return run.state === "running" ? "running" : "stopped";
  return state in MARKS ? state : "waiting";
}

function eventLine({ host, step, state, detail, time: when }) {
  return [
    spread(h("span", {}, h("strong", {}, host || "The fleet"), ` ${spaced(step)} `, faint(state)), faint(time(when))),
    detail ? h("pre", {}, detail) : null,
  ];
}
