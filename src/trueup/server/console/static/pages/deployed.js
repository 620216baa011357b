// What instances and stacks have in common: a topology, outputs, resources, drift and its repair.

import { about, isAtLeast, request } from "../api.js";
import { h } from "../dom.js";
import { refreshAll } from "../live.js";
import { gone, planView } from "../plan.js";
import { topology } from "../topology.js";
import {
  WORKING,
  badge,
  button,
  card,
  code,
  empty,
  facts,
  failure,
  help,
  list,
  notice,
  quote,
  row,
  say,
} from "../widgets.js";
import { moment } from "../words.js";

const isUnreachable = ({ phase, health, drift }) =>
  phase !== "failed" && !WORKING.includes(phase) && health === "unknown" && Boolean(drift.note);

/**
 * A loader for what reads the cloud, as a plan or a drawing does. It calls `ask(subject, mayRead)`
 * only when `look` shows something new. Work that is under way must not be held up by a read.
 */
export function whenChanged(look, ask) {
  let last = {};
  return async () => {
    const subject = await look();
    const { id, version, phase, health, drift } = subject;
    const key = JSON.stringify([id, version, phase, health, drift?.changes]);
    const mayRead = phase !== "deleted" && !WORKING.includes(phase) && !isUnreachable(subject);
    if (key !== last.key) last = { key, answer: await ask(subject, mayRead) };
    return last.answer;
  };
}

/** For `topologyCard`. */
export async function drawingOf(subject, mayRead) {
  if (subject.phase === "deleted") return null;
  const drawing = await about(subject, "GET", "/graph", { query: { compare: String(mayRead) } });
  return drawing && { drawing, lost: gone(subject.drift) };
}

export function topologyCard(found) {
  return found && card("Topology", topology(found.drawing, found.lost));
}

export function outputsCard({ outputs }) {
  const pairs = Object.entries(outputs);
  return card(
    "Outputs",
    pairs.length
      ? facts(pairs)
      : empty("No outputs", "If its description has any, look again after a deploy."),
  );
}

/** Those of each module stand together, under its name. */
export function resourcesCard({ resources, drift }) {
  const moduleOf = ([address]) => address.match(/\.([^.]+)\/[^/]*$/)?.[1] ?? "";
  const modules = [...Map.groupBy(Object.entries(resources), moduleOf)];
  const lost = gone(drift);
  const line = ([address, known]) =>
    h(
      "details",
      {},
      h("summary", {}, code(address), lost.includes(address) && [" ", badge("lost", "bad")]),
      facts(Object.entries(known)),
    );
  return card(
    "Resources",
    modules.length
      ? modules
          .sort(([a], [b]) => a.localeCompare(b))
          .map(([name, pairs]) => [name ? h("h3", {}, `Module ${name}`) : null, list(pairs, line)])
      : empty("No resources", "If its description has any, look again after a deploy."),
  );
}

export function driftCard({ health, drift }, ...actions) {
  const { changes, note, retry_at } = drift;
  const isPaused = drift.paused || drift.all_paused || drift.restored;
  const calm =
    health === "ok"
      ? empty("No drift", "The cloud matched at the last look, so there is nothing to do.")
      : !note && empty("Not known", "Look again once it is deployed and its cloud answers.");
  return card(
    "Drift",
    changes.length ? planView(drift) : calm,
    note ? quote(note) : null,
    retry_at && !isPaused && help(`No repair before ${moment(retry_at)}.`),
    row(
      drift.paused && badge("repair is paused", "warn"),
      drift.all_paused && badge("all repair is paused", "warn"),
      actions,
    ),
  );
}

/** Each as `actionButton` takes it. */
export function repairActions({ drift }) {
  return {
    pause: {
      label: "Pause repair",
      route: ["PUT", "/pause"],
      text: "Drift is still reported, but trueup leaves it alone until repair is resumed.",
      isNoOrder: true,
      applies: !drift.paused,
    },
    resume: {
      label: "Resume repair",
      route: ["DELETE", "/pause"],
      text: drift.all_paused
        ? "Its own pause ends, but nothing is repaired until an admin resumes all repair."
        : "trueup repairs drift again, from its next look at the cloud.",
      isNoOrder: true,
      applies: drift.paused,
    },
  };
}

/** An admin's button for a request that concerns the whole server, and needs no plan. */
export function adminButton(label, method, route) {
  const onclick = async ({ target }) => {
    try {
      await request(method, route);
      refreshAll();
    } catch (error) {
      target.closest(".row").after(failure("It did not go through", error));
    }
  };
  return isAtLeast("admin") && button(label, onclick);
}

export const resumeAll = () => adminButton("Resume all repair", "DELETE", "/drift/pause");

/**
 * Notices of what is wrong in the cloud. `repairs` says whether trueup does so by itself, `byHand`
 * is how a person does, and `actions` are the controls for that.
 */
export function cloudNotices(subject, { repairs, byHand, actions }) {
  const { phase, health, drift } = subject;
  if (WORKING.includes(phase)) return null;
  const lost = gone(drift);
  const others = drift.changes.filter((change) => !change.lost).map(({ address }) => address);
  return [
    isUnreachable(subject) &&
      notice(
        "bad",
        "Its cloud cannot be read",
        quote(drift.note),
        say("Nothing is repaired meanwhile. An operator has to check the cloud and its login."),
      ),
    lost.length > 0 &&
      notice(
        "bad",
        "Something has been lost",
        say(`The cloud no longer has ${lost.join(", ")}.`),
        say(
          "trueup does not make that again by itself, since an empty one would hide the loss. ",
          `Restore it in the cloud if you can. To go on with an empty one, ${byHand}.`,
        ),
        health === "drifted" && row(actions()),
      ),
    health === "drifted" &&
      phase !== "failed" &&
      (others.length > 0 || !lost.length) &&
      notice(
        "warn",
        "The cloud no longer matches",
        drift.note && !lost.length ? quote(drift.note) : null,
        say(
          others.length > 0 && `It differs in ${others.join(", ")}. `,
          outlook(drift, repairs, byHand),
        ),
        row(!lost.length && actions(), repairs && drift.all_paused && resumeAll()),
      ),
  ];
}

function outlook({ paused, all_paused, restored, note }, repairs, byHand) {
  if (!repairs) return `Its drift is only reported. To put it right, ${byHand}.`;
  if (restored) return "Nothing is repaired until the restored database has been checked.";
  if (all_paused) return "All repair is paused, so nothing is repaired until an admin resumes it.";
  if (paused) return "Its repair is paused.";
  return note ? "trueup repairs only what it safely can." : "trueup repairs this by itself.";
}
