// A form that is sent in two steps: first for a preview, and then, unchanged, in earnest.

import { fill, h } from "../dom.js";
import { guard, release } from "../leaving.js";
import { sleep } from "../live.js";
import { consent, losses, planView } from "../plan.js";
import { problemsOf } from "../problems.js";
import { sender, setback } from "../sending.js";
import {
  button,
  card,
  code,
  column,
  empty,
  halves,
  labelled,
  linkButton,
  loading,
  notice,
  quote,
  row,
  say,
  table,
  whileBusy,
} from "../widgets.js";
import { clearComplaints, complain } from "./fields.js";
import { isSame } from "./paths.js";

export const PAUSE = 1000;
export const BUSY = "Other work on it is under way. The review goes on when that has ended…";
const NOT_YET = "Fill in the form and press Review, to see the plan.";
const ALLOCATIONS = [
  { title: "Attribute", cell: ({ path }) => code(path) },
  { title: "Value", cell: ({ value }) => code(value) },
  { title: "Pool", cell: ({ pool }) => pool, wide: true },
];

/**
 * `read()` gives a body for `send(body, options)`. `terms(preview, body)` gives the `name` to type
 * for a loss, the `verb` of the button, the page that comes `next`, and perhaps an `explanation`
 * and `isPointless`.
 *
 * Before each preview, `catchUp({ show, signal })` may bring the form up to date, and give a notice
 * of that. Meanwhile it can `show` something, until `signal` says that the review is off.
 */
export function reviewedForm({ signal, fields, back, read, send, terms, catchUp }) {
  const panel = h("div", { class: "column review", tabindex: -1 });
  const reason = h("input", { autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    review();
  };
  const form = h(
    "form",
    { class: "card column", onsubmit, oninput: forget },
    fields.map((each) => each.element),
    row(h("button", { class: "primary" }, "Review"), linkButton(back, "Cancel")),
  );
  const untouched = read();
  let current;

  // A review holds only for what was in the form when it was made.
  function forget() {
    current?.abort();
    fill(panel, card(null, empty("Nothing happens until you say so", NOT_YET)));
  }

  async function review(...news) {
    current?.abort();
    current = new AbortController();
    const own = AbortSignal.any([signal, current.signal]);
    const show = (...content) => (own.throwIfAborted(), fill(panel, news, content));
    clearComplaints(form);
    show(card(null, loading("Working out the plan…")));
    while (!own.aborted) {
      try {
        news.push(await catchUp?.({ show, signal: own }));
        const body = read();
        const preview = await send(body, { query: { preview: true } });
        return show(offer(preview, body)).focus();
      } catch (error) {
        if (own.aborted) return;
        if (!["busy", "stale"].includes(error.code))
          return refused(error, "There is no plan", news);
        show(card(null, loading(BUSY)));
        await sleep(PAUSE);
      }
    }
  }

  function offer(preview, body) {
    const { name, verb, next, explanation, isPointless } = terms(preview, body);
    if (isPointless) return card(null, empty("Nothing to save", "The form says what it has now."));
    const trouble = column();
    const submit = button(verb, () => whileBusy(submit, place), "primary");
    const tryToSend = sender((options) => send(body, options));

    async function place() {
      try {
        await tryToSend({ query: { reason: reason.value, allow_loss_of: losses(preview) } });
        if (signal.aborted) return;
        release();
        location.hash = next;
      } catch (error) {
        if (error.mayHaveArrived || error.status >= 500) fill(trouble, setback(error));
        else if (error.code === "stale") review(overtaken());
        else refused(error, "It did not go through");
      }
    }

    return card(
      "Review",
      explanation,
      preview.allocations?.length > 0 && [
        h("h3", {}, "Allocations"),
        table("Allocations", ALLOCATIONS, preview.allocations),
      ],
      h("h3", {}, "Plan"),
      planView(preview),
      consent(preview, name, submit),
      labelled("Reason, for the history", reason),
      trouble,
      row(submit),
    );
  }

  /** Puts each problem beside its field, and those that have none into a notice. */
  function refused(error, title, news) {
    const problems = problemsOf(error);
    const elsewhere = problems.filter(
      ({ field, message }) => !(field && fields.some((each) => complain(each, field, message))),
    );
    const marked = elsewhere.length < problems.length && say("See what is marked in the form.");
    const quotes = elsewhere.map(({ whole }) => quote(whole));
    fill(panel, news, notice("bad", title, marked, quotes));
    (form.querySelector("[aria-invalid]:enabled") ?? panel).focus();
  }

  guard(signal, () => !isSame(read(), untouched));
  forget();
  return halves(form, panel);
}

function overtaken() {
  return notice(
    "warn",
    "Nothing was saved",
    say("It changed after your review. Here is a new one."),
  );
}
