// One instance: first why it is stuck, then what it is made of, and what has happened to it.

import { about, get, isAtLeast, path, user } from "../api.js";
import { h } from "../dom.js";
import { flatten } from "../form/paths.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { live } from "../live.js";
import { differences, planView } from "../plan.js";
import {
  WORKING, badge, button, card, code, column, empty, faint, halves, heading, link, notice,
  row, spread, table, time, toneOf,
} from "../widgets.js";
import { capital, shown, spaced } from "../words.js";
import { controls } from "./actions.js";
import { driftCard, outputsCard, remembering, resourcesCard, topologyCard } from "./deployed.js";

const RECENT = 8;

export async function instancePage({ params, signal }) {
  const entry = await get(path`/catalog/${params.service}`);
  const schema = resolve(entry.schema);
  const concerns = (event) => Object.keys(params).every((key) => event[key] === params[key]);
  const look = () => about(params, "GET");
  const remembered = remembering();

  async function loadDrawing() {
    const instance = await look();
    const { id, version, health, drift, phase } = instance;
    const isDrawable = instance.active || phase === "failed";
    // While it is being changed the last drawing stays, since a plan would only hold the work up.
    const key = WORKING.includes(phase) ? undefined : JSON.stringify([id, version, health, drift.changes]);
    return remembered(key, () => isDrawable && about(params, "GET", "/graph").catch(unlessConflict));
  }

  const details = live({
    signal,
    concerns,
    load: () => Promise.all([look(), about(params, "GET", "/history")]),
    draw: ([instance, { items }]) => halves(
      column(outputsCard(instance), resourcesCard(instance), attributesCard(instance, schema)),
      column(driftCard(instance, pauser(instance, entry, details.refresh)), historyCard(items)),
    ),
  });
  return [
    live({ signal, concerns, load: look, draw: (instance) => [title(instance), trouble(instance, schema)] }),
    live({ signal, concerns, load: loadDrawing, draw: topologyCard }),
    details,
  ];
}

function unlessConflict(error) {
  if (error.status !== 409) throw error;
}

function title(instance) {
  const { service, name, team, version, phase, health } = instance;
  const subtitle = [
    h("span", { class: "row", role: "status" }, badge(phase), instance.active && badge(health)),
    h("span", {}, link(to.inventory({ service }), service), ` · team ${team} · version ${version}`),
  ];
  const usual = phase === "failed" ? ["delete"] : ["edit", "rollback", "commit", "delete"];
  return heading(name, subtitle, controls(instance, usual));
}

/** Why it is not simply active, with the action that helps. */
function trouble(instance, schema) {
  const { phase, pending, error, health, drift } = instance;
  const help = (...names) => row(controls(instance, names, { primary: true }));
  return [
    pending && notice("warn", `Waiting for approval to ${spaced(pending.operation)}`,
      h("p", {}, `${pending.editors.join(" and ")} asked for this. `, whoApproves(pending)),
      pending.operation !== "delete" && differences(proposed(instance, schema)),
      help("approve", "reject"),
    ),
    error && notice(phase === "failed" ? "bad" : "warn", phase === "failed" ? "It failed" : "The last change did not go through",
      h("pre", {}, error),
      phase === "failed" && [h("p", {}, advice(instance)), help("retry", "edit", "rollback")],
      phase === "active" && [h("p", {}, "It still runs as before. Edit it to try again, or retry to clear this."), help("edit", "retry")],
    ),
    WORKING.includes(phase) && notice("busy", `${capital(spaced(phase))}…`,
      h("p", {}, "This page follows along. If nothing moves, check that a worker is running."),
    ),
    phase === "active" && health === "drifted" && notice("warn", "The cloud no longer matches",
      planView(drift),
      drift.note && h("pre", {}, drift.note),
    ),
    phase === "rejected" && notice("idle", "The order was rejected",
      h("p", {}, "The history has the reason. Edit it to ask again, or delete it."),
    ),
    phase === "deleted" && notice("idle", "It has been deleted",
      h("p", {}, "Its history stays here. To start again, ", link(to.order(instance.service), "order a new one"), "."),
    ),
  ];
}

function whoApproves({ editors }) {
  if (editors.includes(user.name)) return "Nobody approves their own request, so ask an approver.";
  return isAtLeast("approver") ? "Nothing happens until you decide." : "Ask an approver to decide.";
}

function advice({ active, error }) {
  if (error.includes("data would be lost")) return "To consent to the loss, choose the action again and type the name.";
  const ways = "Retry if the cause has been fixed in the cloud, or edit the attributes if they are wrong.";
  return active ? `${ways} Roll back to return to what worked.` : ways;
}

/** Each path, with its active value as `before` and the candidate's as `after`. */
function sideBySide({ active, candidate }, schema) {
  const [before, after] = [active, candidate].map((each) => new Map(flatten(schema, each ?? {})));
  return [...new Set([...before.keys(), ...after.keys()])].map((path) => ({
    path,
    before: before.get(path),
    after: after.get(path),
    differs: shown(before.get(path)) !== shown(after.get(path)),
  }));
}

function proposed(instance, schema) {
  return sideBySide(instance, schema).filter((each) => each.differs);
}

function attributesCard(instance, schema) {
  const { active, candidate } = instance;
  const lines = sideBySide(instance, schema);
  if (!lines.length) return card("Attributes", empty("No attributes", "Look in the history for any that it had."));
  const marked = (tag, line, value) => (active && candidate && line.differs ? h(tag, {}, code(value)) : code(value));
  const columns = [
    { title: "Attribute", cell: (line) => code(line.path) },
    active && { title: "Active", cell: (line) => marked("del", line, line.before) },
    candidate && { title: "Candidate", cell: (line) => marked("ins", line, line.after) },
  ];
  return card("Attributes", table("Attributes", columns.filter(Boolean), lines));
}

function pauser(instance, entry, refresh) {
  if (!(instance.active && entry.on_drift === "repair" && isAtLeast("member"))) return null;
  const [method, label] = instance.drift.paused ? ["DELETE", "Resume repair"] : ["PUT", "Pause repair"];
  return button(label, () => about(instance, method, "/pause").then(refresh, (error) => alert(error.message)));
}

function historyCard(events) {
  const newest = events.toReversed();
  const timeline = (some) => h("ol", { class: "history" }, some.map(historyLine));
  return card("History",
    timeline(newest.slice(0, RECENT)),
    newest.length > RECENT && h("details", {},
      h("summary", {}, `${newest.length - RECENT} earlier`),
      timeline(newest.slice(RECENT)),
    ),
  );
}

function historyLine({ action, actor, phase, reason, changes, time: when }) {
  const tone = /failed|refused/.test(action) ? "bad" : toneOf(phase);
  return h("li", { class: tone },
    spread(h("span", {}, h("strong", {}, capital(spaced(action))), " ", faint(actor)), faint(time(when))),
    reason ? h("pre", {}, reason) : null,
    differences(changes),
  );
}
