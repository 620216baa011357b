// A plan, with the worst news last, and the consent that a loss of data needs.

import { h } from "./dom.js";
import { badge, faint, labelled, list, notice, row } from "./widgets.js";
import { shown } from "./words.js";

const LOOKS = {
  create: ["+", "good"],
  adopt: [">", "busy"],
  update: ["~", "warn"],
  forget: ["<", "busy"],
  replace: ["±", "bad"],
  delete: ["-", "bad"],
};
const ACTIONS = Object.keys(LOOKS);

export function planView({ changes, refusals = [], notes = [] }) {
  const rank = (change) => ACTIONS.indexOf(change.action) + (change.data_loss ? ACTIONS.length : 0);
  const about = (address, text) => (address ? `${address}: ${text}` : text);
  return [
    changes.length > 0 &&
      list(
        changes.toSorted((a, b) => rank(a) - rank(b)),
        changeView,
      ),
    h("p", { class: "faint" }, summary(changes)),
    notes.map(({ address, note }) => h("p", { class: "help" }, about(address, note))),
    refusals.length > 0 &&
      notice(
        "bad",
        "This would be refused",
        refusals.map(({ address, reason }) => h("pre", {}, about(address, reason))),
      ),
  ];
}

function summary(changes) {
  const counted = ACTIONS.flatMap((action) => {
    const { length } = changes.filter((change) => change.action === action);
    return length ? `${length} to ${action}` : [];
  });
  return counted.length ? `${counted.join(", ")}.` : "No changes in the cloud.";
}

function changeView({ address, action, fields, reason, data_loss, downtime, hooks = [] }) {
  const [symbol, tone] = LOOKS[action];
  return [
    row(
      h("code", { class: `change ${tone}` }, `${symbol} ${address}`),
      faint(action),
      h("span", { class: data_loss ? "change bad" : "faint" }, reason),
      downtime && badge("downtime", "warn"),
    ),
    differences(fields),
    hooks.map((hook) => h("p", { class: "help" }, `Runs ${hook}`)),
  ];
}

/** Of `{ path, before, after }`, as plans and histories have them. */
export function differences(fields) {
  const line = ({ path, before, after }) =>
    h(
      "li",
      {},
      h(
        "code",
        {},
        `${path}: `,
        before !== null && before !== undefined && [h("del", {}, shown(before)), " → "],
        h("ins", {}, shown(after)),
      ),
    );
  return fields.length > 0 && h("ul", { class: "differences" }, fields.map(line));
}

export function losses(plan) {
  return plan.changes.filter((change) => change.data_loss).map((change) => change.address);
}

/** If the plan loses data, `submit` is disabled until `name` is typed into what this returns. */
export function consent(plan, name, submit) {
  const lost = losses(plan);
  submit.disabled = lost.length > 0;
  if (!lost.length) return null;
  const oninput = ({ target }) => (submit.disabled = target.value.trim() !== name);
  return notice(
    "bad",
    "This loses data",
    h("p", {}, `What is in ${lost.join(", ")} cannot be brought back.`),
    labelled(
      `Type ${name} to go on`,
      h("input", { oninput, autocomplete: "off", autocapitalize: "off", spellcheck: "false" }),
    ),
  );
}
