// One instance: first why it is stuck, then what it is made of, and what has happened to it.

import { about, get, path } from "../api.js";
import { h } from "../dom.js";
import { sideBySide } from "../form/paths.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { live } from "../live.js";
import { differences } from "../plan.js";
import {
  badge,
  card,
  code,
  column,
  empty,
  faint,
  halves,
  heading,
  link,
  spread,
  table,
  time,
  toneOf,
} from "../widgets.js";
import { capital, spaced } from "../words.js";
import { controls } from "./actions.js";
import { driftCard, outputsCard, resourcesCard, topologyCard, whenSettled } from "./deployed.js";
import { trouble } from "./trouble.js";

const RECENT = 8;
const TONES = { failed: "bad", refused: "bad", release_failed: "bad", drifted: "warn" };

export async function instancePage({ params, signal }) {
  const entry = await get(path`/catalog/${params.service}`);
  const concerns = (event) => Object.keys(params).every((key) => event[key] === params[key]);
  const look = () => about(params, "GET");
  const drawing = whenSettled(look, () => about(params, "GET", "/graph"));
  const part = (load, draw) => live({ signal, concerns, load, draw });
  return [
    part(look, (instance) => [title(instance), trouble(instance, entry)]),
    part(drawing, topologyCard),
    part(
      () => Promise.all([look(), about(params, "GET", "/history")]),
      ([instance, history]) => details(instance, entry, history.items),
    ),
  ];
}

function details(instance, entry, events) {
  const isDeployed = Boolean(instance.active);
  const pausing = entry.on_drift === "repair" && controls(instance, ["pause", "resume"]);
  return halves(
    column(
      isDeployed && [outputsCard(instance), resourcesCard(instance)],
      attributesCard(instance, entry),
    ),
    column(isDeployed && driftCard(instance, pausing), historyCard(events)),
  );
}

function title(instance) {
  const { service, name, team, version, phase, health } = instance;
  const subtitle = [
    h("span", { class: "row", role: "status" }, badge(phase), instance.active && badge(health)),
    h("span", {}, link(to.inventory({ service }), service), ` · team ${team} · version ${version}`),
  ];
  // A failure's own notice offers the others.
  const usual = phase === "failed" ? ["delete"] : ["edit", "rollback", "commit", "delete"];
  return heading(name, subtitle, controls(instance, usual));
}

function attributesCard(instance, entry) {
  const { active, candidate } = instance;
  const lines = sideBySide(resolve(entry.schema), active, candidate);
  if (!lines.length)
    return card("Attributes", empty("No attributes", "Look in the history for any that it had."));
  const marked = (tag, line, value) =>
    active && candidate && line.differs ? h(tag, {}, code(value)) : code(value);
  const columns = [
    { title: "Attribute", cell: (line) => code(line.path) },
    active && { title: "Active", cell: (line) => marked("del", line, line.before) },
    candidate && { title: "Candidate", cell: (line) => marked("ins", line, line.after) },
  ];
  return card("Attributes", table("Attributes", columns.filter(Boolean), lines));
}

function historyCard(events) {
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

function historyLine({ action, actor, phase, reason, changes, time: when }) {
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
