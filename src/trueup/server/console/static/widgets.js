// The pieces that every page is made of.

import { h, newId } from "./dom.js";
import { worded } from "./problems.js";
import { ago, moment, shown, spaced } from "./words.js";

export const WORKING = ["allocating", "deploying", "updating", "rolling_back", "deleting"];
export const PHASES = ["active", ...WORKING, "pending", "failed", "rejected", "deleted"];
export const HEALTHS = ["ok", "drifted", "unknown"];

const TONES = {
  good: ["active", "ok", "done", "held"],
  busy: [...WORKING, "running"],
  warn: ["pending", "drifted", "paused", "interrupted", "releasing"],
  bad: ["failed", "rejected"],
};

export function toneOf(state) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "idle";
}

export function badge(state, tone = toneOf(state)) {
  return h("span", { class: `badge ${tone}` }, spaced(state));
}

/** A phase alone can look well, or busy, while a person is needed. */
export function phaseBadges({ phase, error, awaiting }) {
  return [
    badge(phase),
    error && phase === "active" && badge("last change failed", "warn"),
    awaiting?.length > 0 && badge("waits for a signal", "warn"),
  ];
}

export function heading(title, subtitle, ...actions) {
  return h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("div", { class: "row faint" }, subtitle)),
    row(actions),
  );
}

export function card(title, ...content) {
  return h("section", { class: "card column" }, title && h("h2", {}, title), content);
}

export function notice(tone, title, ...content) {
  return h("section", { class: `notice ${tone}` }, h("h2", {}, title), content);
}

export function failure(title, error, ...content) {
  return h("div", { role: "alert" }, notice("bad", title, quote(error.message), content));
}

/** A message from the server. What a user wrote is not one: this would reword it. */
export function quote(message) {
  return h("pre", {}, worded(message));
}

/** `next` says what to do about it. */
export function empty(title, ...next) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, next));
}

export const column = (...content) => h("div", { class: "column" }, content);
export const row = (...content) => h("div", { class: "row" }, content);
export const spread = (...content) => h("div", { class: "row spread" }, content);
export const halves = (...content) => h("div", { class: "halves" }, content);
export const level = (...content) => h("div", { class: "halves level" }, content);
export const say = (...words) => h("p", {}, words);
export const help = (...words) => h("p", { class: "help" }, words);
export const faint = (...content) => h("span", { class: "faint" }, content);
export const code = (value) => h("code", {}, shown(value));
export const link = (href, ...content) => h("a", { href }, content);
export const loading = (text = "Loading…") => h("p", { class: "loading" }, text);

/** A docstring, in which backticks mark code. */
export function prose(text) {
  return (text ?? "").split(/`([^`]+)`/).map((piece, index) => (index % 2 ? code(piece) : piece));
}

export function button(label, onclick, kind) {
  return h("button", { type: "button", class: kind, onclick }, label);
}

export function linkButton(href, label, kind = "") {
  return h("a", { class: `button ${kind}`, href }, label);
}

export function labelled(label, control) {
  control.id = newId();
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control);
}

export function time(value) {
  return h("time", { datetime: value, title: moment(value) }, ago(value));
}

export function list(items, draw) {
  return h(
    "ul",
    { class: "list" },
    items.map((item) => h("li", {}, draw(item))),
  );
}

export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, code(value))]),
  );
}

/** What may be wider than a phone. It takes focus, so that arrow keys can scroll it. */
export function scroller(label, content) {
  return h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, content);
}

/** A column is `{ title, cell(item) }`. One that is `wide` is left out on a phone. */
export function table(label, columns, items) {
  const head = ({ title, wide, sorted }) =>
    h("th", { scope: "col", class: wide && "wide", "aria-sort": sorted }, title);
  const line = (item) =>
    columns.map(({ cell, wide }, index) =>
      index
        ? h("td", { class: wide && "wide" }, cell(item))
        : h("th", { scope: "row" }, cell(item)),
    );
  return scroller(
    label,
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, columns.map(head))),
      h(
        "tbody",
        {},
        items.map((item) => h("tr", {}, line(item))),
      ),
    ),
  );
}

/** A picture of `[tone, amount]` pairs. The same figures must stand beside it as text. */
export function bar(shares, total) {
  const piece = ([tone, amount]) =>
    amount > 0 && h("span", { class: tone, style: { width: `${(100 * amount) / total}%` } });
  return h("div", { class: "bar" }, shares.map(piece));
}

/** Runs `work` unless the button is still at it. It stays enabled, and so keeps the focus. */
export async function whileBusy(element, work) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } finally {
    element.ariaBusy = null;
  }
}
