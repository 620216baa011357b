// Upgrade runs, and each one's hosts by steps.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import {
  badge,
  card,
  code,
  empty,
  faint,
  heading,
  link,
  list,
  notice,
  spread,
  table,
  time,
} from "../widgets.js";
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
  const draw = ({ items }) =>
    card(
      null,
      items.length
        ? table("Upgrades", COLUMNS, items)
        : empty(
            "No upgrades yet",
            "Run ",
            code("trueup upgrade run FLEET"),
            " with this server's ",
            code("--db"),
            ", and watch it here.",
          ),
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
      h(
        "span",
        {},
        link(to.upgrades(), "upgrade"),
        ` · started by ${run.operator}, `,
        time(run.started),
      ),
    ]),
    !["running", "done"].includes(run.state) &&
      notice(
        run.error ? "bad" : "warn",
        "The run has stopped",
        run.error && h("pre", {}, run.error),
        h("p", {}, "To go on from here, run ", code("trueup upgrade run"), " again."),
      ),
    card("Hosts", grid(run)),
    run.events.length > 0 &&
      card("Latest events", list(run.events.slice(-RECENT).reverse(), eventLine)),
  ];
  return live({ signal, concerns: on("upgrades"), load: () => get(path`/upgrades/${id}`), draw });
}

/** The hosts of the plan, in its order, and then any other that the run has touched. */
function hostsOf({ plan, hosts }) {
  const planned = plan.applications.flatMap(({ name: application, batches }) =>
    batches
      .flatMap((batch) => batch.hosts)
      .map(({ name: host, steps }) => {
        const waiting = steps.map((step) => [step, { state: "waiting" }]);
        return { application, host, steps: Object.fromEntries(waiting) };
      }),
  );
  const merged = new Map();
  for (const each of [...planned, ...hosts]) {
    const key = JSON.stringify([each.application, each.host]);
    merged.set(key, { ...each, steps: { ...merged.get(key)?.steps, ...each.steps } });
  }
  return [...merged.values()];
}

/** Roles have different steps. Each goes after the one that it follows on its own host. */
function stepsOf(hosts) {
  const order = [];
  for (const names of hosts.map(({ steps }) => Object.keys(steps))) {
    names.forEach((name, index) => {
      if (!order.includes(name)) order.splice(order.indexOf(names[index - 1]) + 1, 0, name);
    });
  }
  return order;
}

function grid(run) {
  const hosts = hostsOf(run);
  if (!hosts.length) return empty("No host needed a change", "There is nothing to do.");
  const cell =
    (step) =>
    ({ steps }) => {
      if (!steps[step]) return null;
      const state = stateOf(steps[step].state, run);
      const [symbol, tone] = MARKS[state];
      const title = [state, steps[step].detail].filter(Boolean).join(": ");
      return h("span", { class: `step ${tone}`, role: "img", title }, symbol);
    };
  const columns = [
    { title: "Host", cell: ({ host, application }) => [host, " ", faint(application)] },
    ...stepsOf(hosts).map((step) => ({ title: spaced(step), cell: cell(step) })),
  ];
  return [
    h("div", { class: "steps" }, table("Hosts by steps", columns, hosts)),
    h(
      "p",
      { class: "help" },
      Object.entries(MARKS)
        .map(([state, [symbol]]) => `${symbol} ${state}`)
        .join(",  "),
    ),
  ];
}

function stateOf(state, run) {
  if (state === "started") return run.state === "running" ? "running" : "stopped";
  return state;
}

function eventLine({ host, step, state, detail, time: when }) {
  return [
    spread(
      h("span", {}, h("strong", {}, host || "The fleet"), ` ${spaced(step)} `, faint(state)),
      faint(time(when)),
    ),
    detail ? h("pre", {}, detail) : null,
  ];
}
