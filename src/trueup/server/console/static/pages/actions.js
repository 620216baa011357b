// What can be done to an instance. Each action shows what it would do, and asks first.

import { about, isAtLeast, user } from "../api.js";
import { fill, h } from "../dom.js";
import { to } from "../links.js";
import { consent, losses, planView } from "../plan.js";
import { button, column, failure, loading, notice, row, whileBusy } from "../widgets.js";

const preview = (method, tail) => (instance) => about(instance, method, tail, { query: { preview: true } });

const ACTIONS = {
  approve: {
    label: "Approve",
    role: "approver",
    text: "The work starts at once.",
    plan: preview("POST", "/approve"),
    applies: ({ pending }) => pending && !pending.editors.includes(user.name),
  },
  reject: {
    label: "Reject",
    role: "approver",
    text: "The request is dropped, and nothing changes in the cloud.",
    applies: ({ pending }) => pending,
  },
  retry: {
    label: "Retry",
    text: "The work goes on from where it stopped.",
    plan: preview("POST", "/retry"),
    applies: ({ error }) => error,
  },
  rollback: {
    label: "Roll back",
    text: "It returns to the last attributes that worked before this.",
    plan: preview("POST", "/rollback"),
    applies: ({ phase, active, previous }) => active && (phase === "failed" || (phase === "active" && previous)),
  },
  commit: {
    label: "Commit",
    text: "The previous revision is given up, with the values that only it holds. After that it cannot be rolled back to.",
    applies: ({ phase, previous }) => phase === "active" && previous,
  },
  delete: {
    label: "Delete",
    kind: "danger",
    text: "Its objects are deleted, and then its values return to their pools.",
    plan: preview("DELETE"),
    applies: ({ phase, pending }) => !["deleting", "deleted"].includes(phase) && pending?.operation !== "delete",
  },
};

/** A control for each of these actions that the user can take now. The first is `primary`, if asked. */
export function controls(instance, names, { primary } = {}) {
  const offered = names.map((name) => control(instance, name)).filter(Boolean);
  if (primary) offered[0]?.classList.add("primary");
  return offered;
}

function control(instance, name) {
  if (name === "edit") {
    return isEditable(instance) && h("a", { class: "button", href: to.edit(instance) }, "Edit");
  }
  const { label, kind, role = "member", applies } = ACTIONS[name];
  return isAtLeast(role) && applies(instance) && button(label, () => ask(instance, name), kind);
}

function isEditable({ phase, pending }) {
  const isFree = !pending || ["create", "update"].includes(pending.operation);
  return isAtLeast("member") && isFree && !["deleting", "deleted"].includes(phase);
}

async function ask(instance, name) {
  const action = ACTIONS[name];
  const [outlook, trouble] = [column(), column()];
  const reason = h("input", { id: "reason", autocomplete: "off" });
  const submit = h("button", { class: `primary ${action.kind ?? ""}` }, action.label);
  let lost = [];

  const send = async () => {
    const [method, tail] = name === "delete" ? ["DELETE", ""] : ["POST", `/${name}`];
    const query = { reason: reason.value, allow_loss_of: lost };
    try {
      // With the version, it applies to what the user looked at, or not at all.
      await about(instance, method, tail, { query, version: instance.version });
      dialog.close();
    } catch (error) {
      fill(trouble, failure("It did not go through", error));
    }
  };
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, send);
  };
  const dialog = h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() },
    h("form", { class: "column", onsubmit },
      h("h2", { id: "question" }, `${action.label} ${instance.name}?`),
      h("p", {}, action.text),
      outlook,
      h("div", { class: "field" }, h("label", { for: "reason" }, "Reason, for the history"), reason),
      trouble,
      row(submit, button("Cancel", () => dialog.close())),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });

  if (!action.plan) return;
  submit.disabled = true;
  fill(outlook, loading("Working out the plan…"));
  try {
    const plan = await action.plan(instance);
    lost = losses(plan);
    fill(outlook, planView(plan), consent(plan, instance.name, submit));
  } catch (error) {
    submit.disabled = false;
    fill(outlook, notice("warn", "There is no plan to show",
      h("pre", {}, error.message),
      h("p", {}, "You can still go on. This gives no consent to lose data."),
    ));
  }
}
