// Doing something to an instance or a stack: a dialog shows what it would do, and asks first.

import { about, isAtLeast } from "../api.js";
import { fill, h } from "../dom.js";
import { refreshAll } from "../live.js";
import { consent, losses, planView } from "../plan.js";
import { refusalOf } from "../refusals.js";
import { sender, setback } from "../sending.js";
import {
  button,
  column,
  labelled,
  loading,
  notice,
  quote,
  row,
  say,
  whileBusy,
} from "../widgets.js";

const REFUSALS = ["refused", "restored", "not_found"];

/**
 * A button, if the user has the action's `role` and it `applies`.
 *
 * An action has a `label`, a `text`, and the `route`, `query` and `body` of its request. It may have
 * a `plan()` to load, which it can `explain(plan)`, and set `needsPlan` or `needsReason`.
 * With `isNoOrder`, even a restored database takes it.
 */
export function actionButton(subject, { role = "member", applies, ...action }) {
  const onclick = () => ask(subject, action);
  return Boolean(applies) && isAtLeast(role) && button(action.label, onclick, action.kind);
}

/** A loader for the plan of the request itself. */
export function previewOf(subject, [method, tail], body) {
  return () => about(subject, method, tail, { body, query: { preview: true } });
}

async function ask(subject, action) {
  const [planned, trouble] = [column(), column()];
  const required = action.needsReason;
  const reason = h("input", { autocomplete: "off", required, pattern: required && ".*\\S.*" });
  const submit = h("button", { class: `primary ${action.kind ?? ""}` }, action.label);
  // With the version, it applies to what the user looked at, or not at all.
  const tryToSend = sender((options) =>
    about(subject, ...action.route, { body: action.body, version: subject.version, ...options }),
  );
  let lost = [];

  const send = async () => {
    try {
      await tryToSend({ query: { reason: reason.value, allow_loss_of: lost, ...action.query } });
      dialog.close();
      refreshAll();
    } catch (error) {
      fill(trouble, setback(error));
    }
  };
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, send);
  };
  const dialog = h(
    "dialog",
    { "aria-labelledby": "question", onclose: () => dialog.remove() },
    h(
      "form",
      { class: "column", onsubmit },
      h("h2", { id: "question" }, `${action.label}: ${subject.name}`),
      say(action.text),
      action.details,
      planned,
      labelled(required ? "Reason, for whoever asked" : "Reason, for the history", reason),
      trouble,
      row(
        submit,
        button("Cancel", () => dialog.close()),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });

  if (!action.plan) {
    // If the server cannot be asked, sending will say so.
    const refusal = !action.isNoOrder && (await refusalOf("member").catch(() => null));
    if (!refusal) return;
    submit.disabled = true;
    return fill(planned, refusal);
  }
  submit.disabled = true;
  fill(planned, loading("Working out the plan…"));
  try {
    const plan = await action.plan();
    lost = losses(plan);
    fill(planned, action.explain?.(plan), planView(plan), consent(plan, subject.name, submit));
  } catch (error) {
    if (REFUSALS.includes(error.code)) {
      return fill(planned, notice("bad", "This would be refused", quote(error.message)));
    }
    const advice = !action.needsPlan && "You can still go on. This gives no consent to lose data.";
    const known = { changes: subject.drift.changes.filter((change) => change.lost) };
    fill(
      planned,
      notice("warn", "There is no plan to show", quote(error.message), advice && say(advice)),
      advice && consent(known, subject.name, submit),
    );
  }
}
