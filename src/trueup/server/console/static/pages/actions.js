// What can be done to an instance. Each action shows what it would do, and asks first.

import { about, isAtLeast, path, user } from "../api.js";
import { fill, h } from "../dom.js";
import { to } from "../links.js";
import { refreshAll } from "../live.js";
import { consent, losses, planView } from "../plan.js";
import { button, column, failure, labelled, loading, notice, row, whileBusy } from "../widgets.js";

const preview = (method, tail, body) => (instance) =>
  about(instance, method, tail, { body, query: { preview: true } });
const outlook = (instance) => about(instance, "GET", "/plan");

const ACTIONS = {
  approve: {
    label: "Approve",
    role: "approver",
    text: "The work starts at once.",
    plan: outlook,
    applies: ({ pending }) => pending && !pending.editors.includes(user.name),
  },
  reject: {
    label: "Reject",
    role: "approver",
    text: "The request is dropped, and nothing changes in the cloud.",
    applies: ({ pending }) => pending,
  },
  withdraw: {
    label: "Withdraw",
    text: "Your request is dropped, and nothing changes in the cloud.",
    applies: ({ pending }) => pending?.editors.includes(user.name),
  },
  forget: {
    label: "Forget",
    role: "admin",
    kind: "danger",
    text:
      "trueup drops it without reaching its cloud. Its objects stay, no step is undone, " +
      "and its values become reservations.",
    applies: ({ phase, health }) => phase === "failed" || (phase === "active" && health === "unknown"),
  },
  retry: {
    label: "Retry",
    text: "The work goes on from where it stopped.",
    plan: outlook,
    applies: ({ phase }) => phase === "failed",
  },
  redeploy: {
    label: "Deploy again",
    route: ["PATCH", ""],
    body: {},
    text: "The same attributes are deployed again, which puts the cloud right.",
    plan: preview("PATCH", "", {}),
    applies: ({ phase }) => phase === "active",
  },
  rollback: {
    label: "Roll back",
    text: "It returns to the last attributes that worked before this.",
    plan: preview("POST", "/rollback"),
    applies: ({ phase, active, previous }) =>
      active && (phase === "failed" || (phase === "active" && previous)),
  },
  commit: {
    label: "Commit",
    text: "It stays as it is: any error is cleared, and it can no longer be rolled back.",
    applies: ({ phase, previous, error }) => phase === "active" && (previous || error),
  },
  pause: {
    label: "Pause repair",
    route: ["PUT", "/pause"],
    text: "Drift is still reported, but trueup leaves it alone until repair is resumed.",
    applies: ({ active, drift }) => active && !drift.paused,
  },
  resume: {
    label: "Resume repair",
    route: ["DELETE", "/pause"],
    text: "trueup repairs drift again, from its next look at the cloud.",
    applies: ({ active, drift }) => active && drift.paused,
  },
  delete: {
    route: ["DELETE", ""],
    label: "Delete",
    kind: "danger",
    text: "Its objects are deleted, and then its values return to their pools.",
    plan: preview("DELETE"),
    applies: ({ phase, pending }) =>
      !["deleting", "deleted"].includes(phase) && pending?.operation !== "delete",
  },
};

/** A control for each of these that the user can do now. `primary` makes the first stand out. */
export function controls(instance, names, { primary } = {}) {
  const offered = names.map((name) => control(instance, name)).filter(Boolean);
  if (primary) offered[0]?.classList.add("primary");
  return offered;
}

/** The two answers to a signal, which the instance itself or one of its children awaits. */
export function signalControls({ signal, ...instance }) {
  const route = ["POST", path`/signals/${signal}`];
  const answers = [
    { label: `Send ${signal}`, kind: "primary", text: "The work goes on.", route },
    { label: `Fail ${signal}`, text: "The work fails, for your reason.", route, query: { fail: true } },
  ];
  const answer = (action) => button(action.label, () => ask(instance, action), action.kind);
  return isAtLeast("member") && answers.map(answer);
}

function control(instance, name) {
  if (instance.parent && !["pause", "resume"].includes(name)) return false;
  if (name === "edit") {
    return isEditable(instance) && h("a", { class: "button", href: to.edit(instance) }, "Edit");
  }
  const action = { route: ["POST", `/${name}`], ...ACTIONS[name] };
  const { label, kind, role = "member", applies } = action;
  return isAtLeast(role) && applies(instance) && button(label, () => ask(instance, action), kind);
}

function isEditable({ phase, pending }) {
  const isFree = !pending || ["create", "update"].includes(pending.operation);
  return isAtLeast("member") && isFree && !["deleting", "deleted"].includes(phase);
}

async function ask(instance, action) {
  const [planned, trouble] = [column(), column()];
  const reason = h("input", { autocomplete: "off" });
  const submit = h("button", { class: `primary ${action.kind ?? ""}` }, action.label);
  const [method, tail] = action.route;
  let lost = [];

  const send = async () => {
    const query = { reason: reason.value, allow_loss_of: lost, ...action.query };
    try {
      // With the version, it applies to what the user looked at, or not at all.
      await about(instance, method, tail, { query, body: action.body, version: instance.version });
      dialog.close();
      refreshAll();
    } catch (error) {
      fill(trouble, failure("It did not go through", error));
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
      h("h2", { id: "question" }, `${action.label}: ${instance.name}`),
      h("p", {}, action.text),
      planned,
      labelled("Reason, for the history", reason),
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

  if (!action.plan) return;
  submit.disabled = true;
  fill(planned, loading("Working out the plan…"));
  try {
    const plan = await action.plan(instance);
    lost = losses(plan);
    fill(planned, planView(plan), consent(plan, instance.name, submit));
  } catch (error) {
    submit.disabled = false;
    fill(
      planned,
      notice(
        "warn",
        "There is no plan to show",
        h("pre", {}, error.message),
        h("p", {}, "You can still go on. This gives no consent to lose data."),
      ),
    );
  }
}
