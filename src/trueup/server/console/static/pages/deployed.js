// What instances and stacks have in common: a topology, outputs, resources and drift.

import { h } from "../dom.js";
import { planView } from "../plan.js";
import { topology } from "../topology.js";
import { WORKING, badge, card, code, empty, facts, list, row } from "../widgets.js";

/**
 * A loader for what reads the cloud, as a plan or a drawing does. It calls `ask` only when `look`
 * shows something new, and not while work is under way, which it would hold up.
 */
export function whenSettled(look, ask) {
  let last = {};
  return async () => {
    const { id, version, phase, health, drift } = await look();
    const key = JSON.stringify([id, version, phase, health, drift.changes]);
    if (!WORKING.includes(phase) && key !== last.key) last = { key, answer: await ask() };
    return last.answer;
  };
}

export function topologyCard(drawing) {
  return drawing && card("Topology", topology(drawing));
}

export function outputsCard({ outputs }) {
  const pairs = Object.entries(outputs);
  return card(
    "Outputs",
    pairs.length
      ? facts(pairs)
      : empty("No outputs", "If its description has any, look again after a deploy."),
  );
}

export function resourcesCard({ resources }) {
  const moduleOf = ([address]) => address.split(".").pop().split("/").slice(0, -1).join("/");
  const pairs = Object.entries(resources).sort((a, b) => moduleOf(a).localeCompare(moduleOf(b)));
  const line = ([address, known]) =>
    h("details", {}, h("summary", {}, code(address)), facts(Object.entries(known)));
  return card(
    "Resources",
    pairs.length
      ? list(pairs, line)
      : empty("No resources", "If its description has any, look again after a deploy."),
  );
}

export function driftCard({ health, drift }, ...actions) {
  const { changes, note, paused, retry_at } = drift;
  const calm =
    health === "ok"
      ? empty("No drift", "The cloud matched at the last look, so there is nothing to do.")
      : empty("Not known", "Look again once it is deployed and its cloud answers.");
  return card(
    "Drift",
    changes.length ? planView(drift) : calm,
    note ? h("pre", {}, note) : null,
    retry_at &&
      h("p", { class: "help" }, `The next repair: ${new Date(retry_at).toLocaleString()}.`),
    row(paused && badge("repair is paused", "warn"), actions),
  );
}
