// Why an instance is not simply active, with the action that helps.

import { isAtLeast, user } from "../api.js";
import { h } from "../dom.js";
import { sideBySide } from "../form/paths.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { differences } from "../plan.js";
import { WORKING, code, link, notice, row } from "../widgets.js";
import { capital, spaced } from "../words.js";
import { controls, signalControls } from "./actions.js";

const say = (...words) => h("p", {}, words);
const quote = (text) => h("pre", {}, text);
const offer = (instance, ...names) => row(controls(instance, names, { primary: true }));

/** `entry` is its service, as the catalog has it. */
export function trouble(instance, entry) {
  const { phase, pending, error, health, drift, step, awaiting } = instance;
  return [
    pending && waiting(instance, entry),
    error && (phase === "failed" ? failed(instance) : setback(instance)),
    awaiting.map(awaited),
    WORKING.includes(phase) &&
      !awaiting.length &&
      notice(
        "busy",
        `${capital(spaced(phase))}…`,
        step && say("Now: ", code(step)),
        say("This page follows along. If nothing moves, check that a worker is running."),
      ),
    phase === "active" && health === "drifted" && drifted(instance, entry),
    phase === "active" &&
      health === "unknown" &&
      drift.note &&
      notice(
        "warn",
        "Its cloud cannot be read",
        quote(drift.note),
        say(
          "Nothing is changed meanwhile. Ask an operator to check the cloud and its credentials.",
        ),
      ),
    phase === "rejected" &&
      notice(
        "idle",
        "The order was rejected",
        say("The history has the reason. Edit it to ask again, or delete it."),
      ),
    phase === "deleted" &&
      notice(
        "idle",
        "It has been deleted",
        say(
          "Its history stays here. To start again, ",
          link(to.order(instance.service), "order a new one"),
          ".",
        ),
      ),
  ];
}

function waiting(instance, entry) {
  const { pending, active, candidate } = instance;
  const changes = sideBySide(resolve(entry.schema), active, candidate).filter(
    (each) => each.differs,
  );
  return notice(
    "warn",
    `Waiting for approval to ${pending.operation}`,
    say(`${pending.editors.join(" and ")} asked for this. `, whoApproves(pending)),
    pending.operation !== "delete" && differences(changes),
    offer(instance, "approve", "reject", "withdraw"),
  );
}

function awaited(signal) {
  const { service, name, deadline } = signal;
  return notice(
    "warn",
    `Waiting for the signal ${signal.signal}`,
    say(
      `The work on ${service}/${name} goes on once a person or another system sends it.`,
      deadline && ` It fails if none has come by ${new Date(deadline).toLocaleString()}.`,
    ),
    row(signalControls(signal)),
  );
}

function whoApproves({ editors }) {
  if (editors.includes(user.name)) return "Nobody approves their own request, so ask an approver.";
  return isAtLeast("approver") ? "Nothing happens until you decide." : "Ask an approver to decide.";
}

function failed(instance) {
  return notice(
    "bad",
    "It failed",
    quote(instance.error),
    say(
      "Retry if the cause has been fixed, or edit the attributes if they are wrong.",
      instance.active && " Roll back to return to what worked.",
    ),
    offer(instance, "retry", "edit", "rollback"),
  );
}

/** It has an error, yet has not failed: it was rolled back, or is on its way there. */
function setback(instance) {
  return notice(
    "warn",
    "The last change did not go through",
    quote(instance.error),
    instance.phase === "active" && [
      say("It is still running. Edit it to try again, or commit to keep it as it is."),
      offer(instance, "edit", "commit"),
    ],
  );
}

function drifted(instance, entry) {
  const { changes, note, paused } = instance.drift;
  const repairs = entry.on_drift === "repair";
  let outlook = "trueup repairs by itself whatever it can without losing data.";
  if (paused) outlook = "Its repair is paused.";
  if (!repairs) outlook = "This service only reports drift. Deploy it again to put it right.";
  return notice(
    "warn",
    "The cloud no longer matches",
    note && quote(note),
    say(
      changes.length > 0 && `It differs in ${changes.map(({ address }) => address).join(", ")}. `,
      outlook,
    ),
    repairs ? offer(instance, "resume", "redeploy") : offer(instance, "redeploy"),
  );
}
