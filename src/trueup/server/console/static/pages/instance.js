// One instance: first why it is stuck, then what it is made of, and what has happened to it.

import { about, get, path, seesEveryTeam, user } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live } from "../live.js";
import {
  badge,
  card,
  code,
  column,
  empty,
  halves,
  heading,
  link,
  loading,
  phaseBadges,
  table,
} from "../widgets.js";
import { controls } from "./actions.js";
import {
  drawingOf,
  driftCard,
  outputsCard,
  resourcesCard,
  topologyCard,
  whenChanged,
} from "./deployed.js";
import { historyCard } from "./history.js";
import { attributeLines } from "./revisions.js";
import { trouble } from "./trouble.js";

export async function instancePage({ params, query, signal }) {
  const entry = await get(path`/catalog/${params.service}`);
  const isOwn = (event) => Object.keys(params).every((key) => event[key] === params[key]);
  const isChilds = (event) =>
    event.team === params.team && event.name?.startsWith(`${params.name}-`);
  const concerns = (event) => isOwn(event) || isChilds(event) || event.topic === "drift";
  const read = (tail) => about({ ...params, id: query.id }, "GET", tail);
  const look = () => read("");
  const inFull = () => Promise.all([look(), read("/history")]);
  const part = (load, draw, meanwhile) => live({ signal, concerns, load, draw, meanwhile });
  if (!seesEveryTeam() && params.team !== user.team) return part(look, ofAnotherTeam);
  return [
    part(inFull, ([instance, { items }]) => [
      title(instance, entry),
      trouble(instance, entry, items),
    ]),
    part(whenChanged(look, drawingOf), topologyCard, loading("Reading the cloud…")),
    part(inFull, ([instance, { items }]) => details(instance, entry, items)),
  ];
}

/** All that any team sees of a shared service's instance. */
function ofAnotherTeam(instance) {
  const { service, name, team, phase } = instance;
  return [
    heading(name, [badge(phase), h("span", {}, `${service} · shared by team ${team}`)]),
    outputsCard(instance),
  ];
}

function childrenCard({ children }) {
  const columns = [
    { title: "Name", cell: (child) => link(to.instance(child), child.name) },
    { title: "Service", cell: ({ service }) => service, wide: true },
    { title: "Phase", cell: ({ phase }) => badge(phase) },
    { title: "Health", cell: ({ health }) => badge(health) },
  ];
  return children.length > 0 && card("Children", table("Children", columns, children));
}

function details(instance, entry, events) {
  const isDeployed = Boolean(instance.active);
  const pausing = entry.on_drift === "repair" && controls(instance, entry, ["pause", "resume"]);
  // A child's drift is put right by its parent's order.
  const again = instance.children.length > 0 && controls(instance, entry, ["redeploy"]);
  return halves(
    column(
      isDeployed && [outputsCard(instance), resourcesCard(instance)],
      childrenCard(instance),
      attributesCard(instance, entry),
    ),
    column(isDeployed && driftCard(instance, pausing, again), historyCard(events)),
  );
}

function title(instance, entry) {
  const { service, name, team, version, phase, health, parent } = instance;
  const subtitle = [
    h(
      "span",
      { class: "row", role: "status" },
      phaseBadges(instance),
      instance.active && badge(health),
    ),
    h("span", {}, link(to.inventory({ service }), service), ` · team ${team} · version ${version}`),
    parent && h("span", {}, "part of ", link(to.instance(parent), parent.name)),
  ];
  // A failure's own notice offers the others.
  const usual = phase === "failed" ? ["delete"] : ["edit", "rollback", "commit", "delete"];
  return heading(name, subtitle, controls(instance, entry, [...usual, "forget"]));
}

function attributesCard(instance, entry) {
  const { active, candidate, changed_secrets } = instance;
  const lines = attributeLines(entry, active, candidate, changed_secrets);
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
