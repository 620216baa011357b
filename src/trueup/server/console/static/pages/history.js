// What has happened to an instance or a stack, the latest first.

import { h } from "../dom.js";
import { differences } from "../plan.js";
import { card, faint, spread, time, toneOf } from "../widgets.js";
import { capital, spaced } from "../words.js";

const RECENT = 8;
const TONES = { failed: "bad", refused: "bad", release_failed: "bad", drifted: "warn" };

export function historyCard(events) {
  const newest = events.toReversed();
  const timeline = (some) => h("ol", { class: "history" }, some.map(historyLine));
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

function historyLine({ action, actor, phase, reason, changes = [], time: when }) {
  const tone = TONES[action] ?? toneOf(phase);
  return h(
    "li",
    { class: tone },
    spread(
      h("span", {}, h("strong", {}, capital(spaced(action))), " ", faint(actor)),
      faint(time(when)),
    ),
    reason ? h("pre", {}, reason) : null,
    differences(changes),
  );
}
