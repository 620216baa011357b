// An upgrade's hosts by steps: a table for each role, since roles take their steps in other orders.

import { h } from "../dom.js";
import { empty, help, table } from "../widgets.js";
import { spaced } from "../words.js";

const MARKS = {
  done: ["✓", "good"],
  running: ["▸", "busy"],
  failed: ["✕", "bad"],
  stopped: ["!", "warn"],
  waiting: ["·", "idle"],
};

/** Each host of the plan, in its order. One that has finishing steps is there twice. */
export function hostsOf({ plan }) {
  return (plan.applications ?? []).flatMap(({ name: application, batches }) =>
    batches.flatMap(({ role, finishing, hosts }) => {
      const group = [application, role, finishing && "finishing"].filter(Boolean).join(" · ");
      return hosts.map((host) => ({ ...host, application, group }));
    }),
  );
}

/** The hosts, each with its `marks`: by step, the last event that says how that stands. */
function progressOf(run) {
  const hosts = hostsOf(run).map((host) => ({ ...host, marks: {} }));
  const isOver = ({ steps, marks }) => steps.every((step) => marks[step]?.state === "done");
  for (const event of run.events.filter(({ state }) => state === "started" || state in MARKS)) {
    const turns = hosts.filter(
      ({ application, name }) => application === event.application && name === event.host,
    );
    const turn = turns.find((each) => !isOver(each)) ?? turns.at(-1);
    if (turn) turn.marks[event.step] = event;
  }
  return hosts;
}

/** In the usual `order`, except where the host with the most steps departs from that. */
function stepsOf(hosts, order) {
  const taken = new Set(hosts.flatMap(({ steps, marks }) => [...steps, ...Object.keys(marks)]));
  const usual = [...new Set([...order, ...taken])].filter((step) => taken.has(step));
  const [longest] = hosts.map(({ steps }) => steps).sort((a, b) => b.length - a.length);
  const own = [...longest];
  return usual.map((step) => (longest.includes(step) ? own.shift() : step));
}

export function grids(run) {
  const groups = [...Map.groupBy(progressOf(run), ({ group }) => group)];
  if (!groups.length) return empty("No host needed a change", "There is nothing to do.");
  const grid = ([title, hosts]) => {
    const columns = [
      { title: "Host", cell: ({ name }) => name },
      ...stepsOf(hosts, run.order).map((step) => ({
        title: spaced(step),
        cell: (host) => mark(host, step, run),
      })),
    ];
    return [h("h3", {}, title), h("div", { class: "steps" }, table(title, columns, hosts))];
  };
  const legend = Object.entries(MARKS).map(([state, [symbol]]) => `${symbol} ${state}`);
  return [groups.map(grid), help(legend.join(",  "))];
}

function mark({ steps, marks }, step, run) {
  if (!marks[step] && !steps.includes(step)) return null;
  const { state: said = "waiting", detail } = marks[step] ?? {};
  const begun = run.state === "running" ? "running" : "stopped";
  const state = said === "started" ? begun : said;
  const [symbol, tone] = MARKS[state];
  const title = [state, detail].filter(Boolean).join(": ");
  return h("span", { class: `step ${tone}`, role: "img", title }, symbol);
}
