// What can be done to an instance. A button's label says what pressing it will do.

import { about, isAtLeast, path, user } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { linkButton, say } from "../widgets.js";
import { capital } from "../words.js";
import { repairActions } from "./deployed.js";
import { actionButton, previewOf } from "./dialog.js";
import { attributeChanges, droppedValues } from "./revisions.js";

const ASKS = "Nothing happens until an approver agrees. Then: ";

/** By name, each as `actionButton` takes it. `entry` is the service, as the catalog has it. */
function actionsOn(instance, entry) {
  const { phase, health, goal, pending, active, previous, error } = instance;
  const isEditor = pending?.editors.includes(user.name);
  const outlook = () => about(instance, "GET", "/plan");
  const explain = ({ attributes, changed_secrets }) => {
    const changes = attributes && attributeChanges(entry, active, attributes, changed_secrets);
    return changes && [h("h3", {}, "Attributes"), changes, h("h3", {}, "Plan")];
  };
  const held = active && droppedValues(entry, previous, active);
  return {
    ...repairActions(instance),
    approve: {
      label: "Approve",
      role: "approver",
      text: `The ${pending?.operation} starts at once.`,
      plan: outlook,
      explain,
      applies: pending && !isEditor,
    },
    reject: {
      label: "Reject",
      role: "approver",
      text: "The request is dropped, and nothing changes in the cloud.",
      needsReason: true,
      applies: pending,
    },
    withdraw: {
      label: "Withdraw",
      text: "Your request is dropped, and nothing changes in the cloud.",
      applies: isEditor,
    },
    forget: {
      label: "Forget",
      role: "admin",
      kind: "danger",
      text:
        "trueup drops it without reaching its cloud. Its objects stay, no step is undone, " +
        "and its values become reservations.",
      plan: previewOf(instance, ["POST", "/forget"]),
      applies: phase === "failed" || (phase === "active" && health === "unknown"),
    },
    retry: {
      label: { deploy: "Retry", restore: "Retry the rollback", delete: "Retry the delete" }[goal],
      text: "The work goes on from where it stopped.",
      plan: outlook,
      explain,
      applies: phase === "failed",
    },
    redeploy: {
      label: "Deploy again",
      route: ["PATCH", ""],
      body: {},
      text: "The same attributes are deployed again.",
      plan: previewOf(instance, ["PATCH", ""], {}),
      needsPlan: true,
      applies: phase === "active",
    },
    rollback: {
      ...rollbackWords(instance, entry),
      plan: previewOf(instance, ["POST", "/rollback"]),
      explain,
      applies: active && (phase === "failed" || (phase === "active" && previous)),
    },
    commit: {
      label: "Commit",
      text: "It stays as it is: any error is cleared, and it can no longer be rolled back.",
      details: held && [say("These return to their pools, once nothing else uses them:"), held],
      applies: phase === "active" && (previous || error),
    },
    delete: {
      ...deleteWords(instance, entry),
      route: ["DELETE", ""],
      kind: "danger",
      plan: previewOf(instance, ["DELETE", ""]),
      applies: isOpenTo(
        instance,
        entry.approve.includes("delete") ? ["create"] : ["create", "update", "rollback"],
      ),
    },
  };
}

function rollbackWords({ phase, error, unreleased }, entry) {
  if (phase === "failed") {
    return { label: "Roll back", text: "The change that failed is given up, for what worked." };
  }
  const asks = entry.approve.includes("rollback");
  const hasFailed = error && error !== unreleased;
  const what = hasFailed ? "undo the earlier edit" : "roll back";
  const text = hasFailed
    ? "The change that failed has been undone already. This undoes the edit before it, which worked."
    : "The last edit is undone.";
  return { label: asks ? `Ask to ${what}` : capital(what), text: asks ? ASKS + text : text };
}

function deleteWords({ phase, goal, pending }, entry) {
  const wasNeverApproved = phase === "rejected" || pending?.operation === "create";
  const text = "Its objects are deleted, and then its values return to their pools.";
  return entry.approve.includes("delete") && goal !== "delete" && !wasNeverApproved
    ? { label: "Ask to delete", text: ASKS + text }
    : { label: "Delete", text };
}

/** Whether it takes an order that may replace these pending ones. */
function isOpenTo({ phase, pending }, replaceable) {
  const isFree = !pending || replaceable.includes(pending.operation);
  return isFree && !["deleting", "deleted"].includes(phase);
}

/** A control for each of these that the user can do now. */
export function controls(instance, entry, names) {
  const actions = actionsOn(instance, entry);
  const control = (name) => {
    if (instance.parent && !(name in repairActions(instance))) return false;
    if (name !== "edit")
      return actionButton(instance, { route: ["POST", `/${name}`], ...actions[name] });
    const isEditable = isAtLeast("member") && isOpenTo(instance, ["create", "update"]);
    return isEditable && linkButton(to.edit(instance), "Edit");
  };
  return names.map(control).filter(Boolean);
}

/** The two answers to a signal, which the instance itself or one of its children awaits. */
export function signalControls({ signal, ...instance }) {
  const both = { route: ["POST", path`/signals/${signal}`], applies: true };
  return [
    { label: `Send ${signal}`, kind: "primary", text: "The work goes on." },
    { label: `Fail ${signal}`, text: "The work fails, for your reason.", query: { fail: true } },
  ].map((answer) => actionButton(instance, { ...both, ...answer }));
}
