// What has happened to an instance or a stack, the latest first.

import { h } from "../dom.js";
import { differences } from "../plan.js";
import { card, faint, quote, spread, time, toneOf } from "../widgets.js";
import { capital, spaced } from "../words.js";

const RECENT = 8;
// The reasons of these are trueup's own messages.
const TROUBLES = {
  failed: "bad",
  refused: "bad",
  release_failed: "bad",
  drifted: "warn",
  unseen: "warn",
  not_collected: "warn",
};
const TONES = {
  ...TROUBLES,
  finished: "idle",
  reject: "bad",
  withdraw: "idle",
  rolled_back: "warn",
  paused: "warn",
};
const NAMES = { unseen: "cloud not readable", reject: "rejected", withdraw: "withdrawn" };
const UNDOINGS = ["rolled_back", "reject", "withdraw"];

/** Whether the change that an event ordered has been rolled back, rejected or withdrawn since. */
export function wasUndone(event, events) {
  const isOutcome = ({ sequence, action }) =>
    sequence > event.sequence && [...UNDOINGS, "deployed"].includes(action);
  return UNDOINGS.includes(events.find(isOutcome)?.action);
}

export function historyCard(events) {
  const newest = events.toReversed();
  const line = (event) => historyLine(event, event.changes?.length > 0 && wasUndone(event, events));
  const timeline = (some) => h("ol", { class: "history" }, some.map(line));
  return card(
    "History",
    timeline(newest.slice(0, RECENT)),
    newest.length > RECENT &&
      h(
        "details",
        {},
        h("summary", {}, `${newest.length - RECENT} earlier`),
        timeline(newest.slice(RECENT)),
      ),
  );
}

function historyLine({ action, actor, phase, reason, changes = [], time: when }, isUndone) {
  const tone = TONES[action] ?? (isUndone ? "idle" : toneOf(phase));
  return h(
    "li",
    { class: tone },
    spread(
      h(
        "span",
        {},
        h("strong", {}, capital(NAMES[action] ?? spaced(action))),
        " ",
        faint(actor, isUndone && " · did not hold"),
      ),
      faint(time(when)),
    ),
    reason ? (action in TROUBLES ? quote(reason) : h("pre", {}, reason)) : null,
    differences(changes),
  );
}
