// A form that is sent in two steps: first for a preview, and then, unchanged, in earnest.

import { fill, h } from "../dom.js";
import { to } from "../links.js";
import { consent, losses, planView } from "../plan.js";
import {
  button,
  card,
  code,
  column,
  empty,
  failure,
  halves,
  labelled,
  loading,
  notice,
  row,
  table,
  whileBusy,
} from "../widgets.js";
import { clearComplaints, complain } from "./fields.js";

const NOT_YET = "Fill in the form and press Review, to see the values you would get and the plan.";
const ALLOCATIONS = [
  { title: "Attribute", cell: ({ path }) => code(path) },
  { title: "Value", cell: ({ value }) => code(value) },
  { title: "Pool", cell: ({ pool }) => pool, wide: true },
];

/**
 * `read()` gives a body for `send(body, options)`. An edit also has `explain(preview, body)`, which
 * shows what it changes, and `catchUp()`, which says what it lost a race to.
 */
export function reviewedForm({ fields, verb, back, read, send, catchUp, explain }) {
  const panel = h("div", { class: "column review", tabindex: -1 });
  const reviewer = h("button", { class: "primary" }, "Review");
  const form = h(
    "form",
    { class: "card column", onsubmit: review, oninput: forget },
    fields.map((each) => each.element),
    row(reviewer, h("a", { class: "button", href: back }, "Cancel")),
  );
  let edition = 0;

  // A review holds only for what was in the form when it was made.
  function forget() {
    edition += 1;
    fill(panel, card(null, empty("Nothing happens until you say so", NOT_YET)));
  }

  function review(event) {
    event.preventDefault();
    whileBusy(reviewer, async () => {
      const [body, reviewed] = [read(), edition];
      clearComplaints(form);
      fill(panel, card(null, loading("Working out the plan…")));
      try {
        const preview = await send(body, { query: { preview: true } });
        if (reviewed === edition) fill(panel, offer(preview, body)).focus();
      } catch (error) {
        await refused(error);
      }
    });
  }

  function offer(preview, body) {
    // One key for each review, so that a second click after a lost answer orders nothing twice.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const reason = h("input", { autocomplete: "off" });
    const trouble = column();
    const submit = button(verb, () => whileBusy(submit, place), "primary");

    async function place() {
      try {
        const query = { reason: reason.value, allow_loss_of: losses(preview) };
        location.hash = to.instance(await send(body, { query, key }));
      } catch (error) {
        if (error.status && error.status < 500) await refused(error);
        else fill(trouble, failure("It is safe to try again", error));
      }
    }

    return card(
      "Review",
      explain?.(preview, body),
      preview.allocations.length > 0 && [
        h("h3", {}, "Allocations"),
        table("Allocations", ALLOCATIONS, preview.allocations),
      ],
      h("h3", {}, "Plan"),
      planView(preview),
      consent(preview, preview.name, submit),
      labelled("Reason, for the history", reason),
      trouble,
      row(submit),
    );
  }

  async function refused(error) {
    const why = error.status === 412 ? await catchUp().catch(complaints) : complaints(error);
    fill(panel, why);
    (form.querySelector("[aria-invalid]:enabled") ?? panel).focus();
  }

  /** Puts each problem beside its field, and gives a notice with those that have none. */
  function complaints(error) {
    const problems = error.problems?.length ? error.problems : [{ message: error.message }];
    const elsewhere = problems.filter(
      ({ path, message }) => !(path && fields.some((each) => complain(each, path, message))),
    );
    return notice(
      "bad",
      "It did not go through",
      elsewhere.length < problems.length && h("p", {}, "Correct what is marked in the form."),
      elsewhere.map(({ path, message }) => h("pre", {}, path ? `${path}: ${message}` : message)),
    );
  }

  forget();
  return halves(form, panel);
}
