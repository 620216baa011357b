// Why an instance is not simply active, with the action that helps.

import { isAtLeast, user } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { differences } from "../plan.js";
import { WORKING, code, link, notice, quote, row, say, time } from "../widgets.js";
import { capital, moment, spaced } from "../words.js";
import { controls, signalControls } from "./actions.js";
import { cloudNotices } from "./deployed.js";
import { attributeChanges, droppedValues } from "./revisions.js";

const REQUESTS = { create: "order", update: "edit", delete: "delete", rollback: "rollback" };
const ORDERS = [...Object.keys(REQUESTS), "reject", "commit"];

/** `entry` is its service, as the catalog has it, and `events` are its history. */
export function trouble(instance, entry, events) {
  const { phase, pending, error, step, awaiting } = instance;
  const offer = (...names) => {
    const offered = controls(instance, entry, names);
    offered[0]?.classList.add("primary");
    return row(offered);
  };
  const repairs = entry.on_drift === "repair";
  return [
    pending && waiting(instance, entry, offer),
    error && (phase === "failed" ? failed(instance, offer) : setback(instance, offer)),
    awaiting.map(awaited),
    WORKING.includes(phase) &&
      !awaiting.length &&
      notice(
        "busy",
        `${capital(spaced(phase))}…`,
        step && say("Now: ", code(step)),
        say("This page follows along. If nothing moves, check that a worker is running."),
      ),
    instance.active &&
      cloudNotices(instance, {
        repairs,
        byHand: instance.parent ? `deploy ${instance.parent.name} again` : "deploy it again",
        actions: () => controls(instance, entry, repairs ? ["resume", "redeploy"] : ["redeploy"]),
      }),
    rejection(instance, events),
    phase === "active" && held(instance, entry),
    phase === "deleted" &&
      notice(
        "idle",
        "It has been deleted",
        say(
          "Its history stays here.",
          isAtLeast("member") &&
            !instance.parent && [
              " To start again, ",
              link(to.order(instance.service), "order a new one"),
              ".",
            ],
        ),
      ),
  ];
}

function waiting({ pending, active, candidate, changed_secrets }, entry, offer) {
  return notice(
    "warn",
    `Waiting for approval to ${pending.operation}`,
    say(`${pending.editors.join(" and ")} asked for this. `, whoApproves(pending)),
    pending.operation !== "delete" && attributeChanges(entry, active, candidate, changed_secrets),
    offer("approve", "reject", "withdraw"),
  );
}

function awaited(signal) {
  const { service, name, deadline } = signal;
  return notice(
    "warn",
    `Waiting for the signal ${signal.signal}`,
    say(
      `The work on ${service}/${name} goes on once a person or another system sends it.`,
      deadline && ` It fails if none has come by ${moment(deadline)}.`,
    ),
    row(signalControls(signal)),
  );
}

function whoApproves({ editors }) {
  if (editors.includes(user.name)) return "Nobody approves their own request, so ask an approver.";
  return isAtLeast("approver") ? "Nothing happens until you decide." : "Ask an approver to decide.";
}

function failed({ error, goal, active, parent }, offer) {
  const advice = [
    "Retry if the cause has been fixed",
    goal === "delete" ? "." : ", or edit the attributes if they are wrong.",
    active && " Roll back to return to what worked.",
  ];
  return notice(
    "bad",
    goal === "delete" ? "The delete failed" : "It failed",
    quote(error),
    parent ? say("Retry or edit ", link(to.instance(parent), parent.name), ".") : say(advice),
    offer("retry", "edit", "rollback"),
  );
}

/** It has an error, yet has not failed: it was rolled back, or is on its way there. */
function setback({ error, unreleased, phase, parent }, offer) {
  if (error === unreleased) {
    return notice(
      "warn",
      "Some values could not be released",
      quote(error),
      say("It runs as it should. trueup tries again with each sweep."),
    );
  }
  return notice(
    "warn",
    "The last change did not go through",
    quote(error),
    phase === "active" &&
      !parent && [
        say("It runs as it did before. Edit it to try again, or commit to keep it as it is."),
        offer("edit", "commit"),
      ],
  );
}

/** Until the next order. The phase alone would look as if the request had been carried out. */
function rejection({ phase }, events) {
  const [last, request] = events.filter(({ action }) => ORDERS.includes(action)).reverse();
  if (last?.action !== "reject" || phase === "deleted") return null;
  return notice(
    "bad",
    `The ${REQUESTS[request.action] ?? "request"} was rejected`,
    say(`${last.actor} rejected what ${request.actor} had asked for, `, time(last.time), "."),
    last.reason ? h("pre", {}, last.reason) : null,
    phase === "rejected"
      ? say("Edit it to ask again, or delete it.")
      : [differences(request.changes), say("None of that was done.")],
  );
}

function held({ previous, active, parent }, entry) {
  const values = droppedValues(entry, previous, active);
  return (
    values &&
    notice(
      "idle",
      "Held until a commit",
      say(
        "It no longer uses these values, but nobody else can have them while it can be rolled back. ",
        parent ? `Commit ${parent.name} to release them.` : "Commit to release them.",
      ),
      values,
    )
  );
}
