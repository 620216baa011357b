// A plan, with the worst news last, and the consent that a loss of data needs.

import { h } from "./dom.js";
import { badge, code, faint, labelled, list, notice, row } from "./widgets.js";
import { shown } from "./words.js";

const LOOKS = {
  create: ["+", "good"],
  adopt: [">", "busy"],
  update: ["~", "warn"],
  forget: ["<", "busy"],
  replace: ["±", "bad"],
  delete: ["-", "bad"],
};
const STEP_VERBS = { step: "runs", undo: "is undone", signal: "is waited for" };
const ACTIONS = Object.keys(LOOKS);

export function planView({ changes, refusals = [], notes = [], steps = [], children = [] }) {
  const rank = (change) => ACTIONS.indexOf(change.action) + (change.data_loss ? ACTIONS.length : 0);
  const about = (address, text) => (address ? `${address}: ${text}` : text);
  return [
    changes.length > 0 &&
      list(
        changes.toSorted((a, b) => rank(a) - rank(b)),
        changeView,
      ),
    h("p", { class: "faint" }, summary(changes)),
    steps.length > 0 && [h("h3", {}, "Steps"), list(steps, stepView)],
    children.length > 0 && [h("h3", {}, "Children"), list(children, childView)],
    notes.map(({ address, note }) => h("p", { class: "help" }, about(address, note))),
    refusals.length > 0 &&
      notice(
        "bad",
        "This would be refused",
        refusals.map(({ address, reason }) => h("pre", {}, about(address, reason))),
      ),
  ];
}

function stepView({ name, kind, when }) {
  return row(code(name), faint(`${STEP_VERBS[kind]} ${when} the deploy`));
}

function childView({ service, name, action, changes, steps, children }) {
  const [symbol, tone] = LOOKS[action] ?? ["=", ""];
  return [
    row(h("code", { class: `change ${tone}` }, `${symbol} ${service}/${name}`), faint(action)),
    steps.length > 0 && list(steps, stepView),
    changes?.length > 0 && list(changes, changeView),
    children.length > 0 && list(children, childView),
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

/** A parent's consent holds for its children too. */
export function losses({ changes, children = [] }) {
  const own = (changes ?? []).filter((change) => change.data_loss).map(({ address }) => address);
  return [...new Set([...own, ...children.flatMap(losses)])];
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
