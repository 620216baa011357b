// A plan, with the worst news last, and the consent that a loss of data needs.

import { h } from "./dom.js";
import { worded } from "./problems.js";
import { badge, code, faint, help, labelled, list, notice, quote, row, say } from "./widgets.js";
import { HIDDEN, shown } from "./words.js";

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
  const rank = ({ action, data_loss, lost }) =>
    ACTIONS.indexOf(action) + (data_loss || lost ? ACTIONS.length : 0);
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
    notes.map(({ address, note }) => help(worded(about(address, note)))),
    refusals.length > 0 &&
      notice(
        "bad",
        "This would be refused",
        refusals.map(({ address, reason }) => quote(about(address, reason))),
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

function changeView({ address, action, fields, reason, data_loss, lost, downtime, hooks = [] }) {
  const [symbol, tone] = LOOKS[action];
  return [
    row(
      h("code", { class: `change ${lost ? "bad" : tone}` }, `${symbol} ${address}`),
      faint(action),
      h("span", { class: data_loss ? "change bad" : "faint" }, reason),
      lost && badge("lost", "bad"),
      downtime && badge("downtime", "warn"),
    ),
    differences(fields),
    hooks.map((hook) => help(`Runs ${hook}`)),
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
        before === HIDDEN && after === HIDDEN
          ? h("ins", {}, "a new secret")
          : [before != null && [h("del", {}, shown(before)), " → "], h("ins", {}, shown(after))],
      ),
    );
  return fields.length > 0 && h("ul", { class: "differences" }, fields.map(line));
}

/** The addresses of the changes that have a flag. A parent's plan speaks for its children too. */
function flagged({ changes, children = [] }, flag) {
  const own = (changes ?? []).filter((change) => change[flag]).map(({ address }) => address);
  return [...new Set([...own, ...children.flatMap((child) => flagged(child, flag))])];
}

/** What holds data, and would be deleted. */
export const losses = (plan) => flagged(plan, "data_loss");
/** What held data, and has gone already. */
export const gone = (plan) => flagged(plan, "lost");

/**
 * Keeps `submit` disabled if the plan would be refused. If it loses data, or hides a loss, that
 * lasts until `name` is typed into what this returns.
 */
export function consent(plan, name, submit) {
  const [doomed, remade] = [losses(plan).join(", "), gone(plan).join(", ")];
  const isRefused = plan.refusals?.length > 0;
  submit.disabled = Boolean(isRefused || doomed || remade);
  if (isRefused || !submit.disabled) return null;
  const oninput = ({ target }) => (submit.disabled = target.value.trim() !== name);
  return notice(
    "bad",
    doomed ? "This loses data" : "This does not bring back what was lost",
    doomed ? say(`What is in ${doomed} cannot be brought back.`) : null,
    remade
      ? say(`In place of ${remade} you get a new, empty one, and the loss is no longer reported.`)
      : null,
    labelled(
      `Type ${name} to go on`,
      h("input", { oninput, autocomplete: "off", autocapitalize: "off", spellcheck: "false" }),
    ),
  );
}
