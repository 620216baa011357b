// One list of all that needs a person, the worst first.

import { h } from "../dom.js";
import { to } from "../links.js";
import { worded } from "../problems.js";
import { badge, empty, faint, link, list, row, say, spread, time } from "../widgets.js";
import { number } from "../words.js";
import { resumeAll } from "./deployed.js";
import { isNearlyFull, usage } from "./pools.js";

// In order. Each has a label, a tone, and the inventory's filter that finds more of its instances.
const KINDS = {
  restored: ["database restored", "bad"],
  host_out_of_service: ["host out of service", "bad"],
  cloud_unreachable: ["cloud unreachable", "bad", { phase: "active", health: "unknown" }],
  not_swept: ["not being watched", "bad"],
  lost: ["lost", "bad", { health: "drifted" }],
  failed: ["failed", "bad", { phase: "failed" }],
  upgrade_stopped: ["upgrade stopped", "warn"],
  change_failed: ["last change failed", "warn", { phase: "active", sort: "-updated" }],
  drifted: ["not being repaired", "warn", { health: "drifted" }],
  paused: ["all repair is paused", "warn"],
  webhook_failing: ["webhook failing", "warn"],
  awaiting_signal: ["waits for a signal", "warn", { sort: "-updated" }],
  awaiting_approval: ["waits for approval", "warn", { phase: "pending" }],
  pool_full: ["pool nearly full", "warn"],
};
// The time of a case is that of its last order, which says nothing of when it drifted.
const SEEN_BY_SWEEPS = ["lost", "drifted"];
const MISSED_SWEEPS = 3;
const LEAST_PATIENCE = 120; // in seconds

const label = (kind) => badge(...KINDS[kind]);
const clipped = (text) => h("code", { class: "clipped" }, worded(text));

/** Takes the answers of `/attention`, `/drift`, `/pools` and `/webhooks`. */
export function attentionList({ attention, drift, pools, webhooks }) {
  const lines = [
    ...attention.flatMap(({ kind, ...found }) => casesOf(kind, found).map((line) => [kind, line])),
    ...ofTheServer(drift),
    ...webhooks.filter(({ error }) => error).map(ofWebhook),
    ...pools.flatMap(ofPool),
  ];
  const rank = ([kind]) => Object.keys(KINDS).indexOf(kind);
  return lines.length
    ? list(
        lines.sort((a, b) => rank(a) - rank(b)),
        ([, line]) => line,
      )
    : empty("Nothing needs a person", "Failures, losses and requests for approval will show here.");
}

function casesOf(kind, { total, cases }) {
  const filter = KINDS[kind][2];
  const more =
    total > cases.length &&
    link(filter ? to.inventory(filter) : to.upgrades(), `${number(total - cases.length)} more`);
  // One cause stands behind them all.
  if (kind === "cloud_unreachable") {
    const details = [...new Set(cases.map(({ detail }) => detail))];
    return [[row(label(kind), cases.map(subject), more), details.map(clipped)]];
  }
  const line = (each) => [
    spread(
      row(label(kind), subject(each)),
      !SEEN_BY_SWEEPS.includes(kind) && faint(time(each.time)),
    ),
    clipped(each.detail),
  ];
  return [...cases.map(line), ...(more ? [row(label(kind), more)] : [])];
}

function subject({ instance, stack, upgrade }) {
  const named = (href, name, what) => h("span", {}, link(href, name), " ", faint(what));
  if (stack) return named(to.stack(stack), stack, "stack");
  if (upgrade) return named(to.upgrade(upgrade.id), upgrade.fleet, "upgrade");
  return named(to.instance(instance), instance.name, `${instance.service} · ${instance.team}`);
}

function ofTheServer({ restored, paused, last_sweep: last, interval }) {
  const allowed = last && Math.max(MISSED_SWEEPS * (interval + last.seconds), LEAST_PATIENCE);
  const isOverdue = last && Date.now() - new Date(last.started) > allowed * 1000;
  const texts = {
    restored: restored && "Orders and repairs wait until it has been checked against the clouds.",
    not_swept: isOverdue && "Sweeps have stopped, so drift goes unseen. Check that a worker runs.",
    paused: paused && "Drift is still reported, but nothing is repaired until an admin resumes it.",
  };
  return Object.entries(texts)
    .filter(([, text]) => text)
    .map(([kind, text]) => [
      kind,
      [spread(label(kind), kind === "paused" && resumeAll()), say(text)],
    ]);
}

function ofWebhook({ name, waiting, error }) {
  const title = row(
    label("webhook_failing"),
    h("strong", {}, name),
    faint(`${number(waiting)} waiting`),
  );
  return ["webhook_failing", [title, clipped(error)]];
}

function ofPool(pool) {
  const title = ({ scope }) =>
    row(label("pool_full"), link(to.pool(pool.name), pool.name), faint(scope));
  const parts = pool.scopes.length ? pool.scopes : [pool];
  return parts.filter(isNearlyFull).map((part) => ["pool_full", usage(title(part), part)]);
}
