// One instance: first why it is stuck, then what it is made of, and what has happened to it.

import { about, get, path, seesEveryTeam, user } from "../api.js";
import { h } from "../dom.js";
import { sideBySide } from "../form/paths.js";
import { resolve } from "../form/schema.js";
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
  table,
} from "../widgets.js";
import { controls } from "./actions.js";
import { driftCard, outputsCard, resourcesCard, topologyCard, whenSettled } from "./deployed.js";
import { historyCard } from "./history.js";
import { trouble } from "./trouble.js";

export async function instancePage({ params, signal }) {
  const entry = await get(path`/catalog/${params.service}`);
  const isOwn = (event) => Object.keys(params).every((key) => event[key] === params[key]);
  const isChilds = (event) => event.team === params.team && event.name?.startsWith(`${params.name}-`);
  const concerns = (event) => isOwn(event) || isChilds(event);
  const look = () => about(params, "GET");
  const drawing = whenSettled(look, () => about(params, "GET", "/graph"));
  const part = (load, draw) => live({ signal, concerns, load, draw });
  if (!seesEveryTeam() && params.team !== user.team) return part(look, ofAnotherTeam);
  return [
    part(look, (instance) => [title(instance), trouble(instance, entry)]),
    part(drawing, topologyCard),
    part(
      () => Promise.all([look(), about(params, "GET", "/history")]),
      ([instance, history]) => details(instance, entry, history.items),
    ),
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
    { title: "Service", cell: ({ service }) => service },
    { title: "Phase", cell: ({ phase }) => badge(phase) },
  ];
  return children.length > 0 && card("Children", table("Children", columns, children));
}

function details(instance, entry, events) {
  const isDeployed = Boolean(instance.active);
  const pausing = entry.on_drift === "repair" && controls(instance, ["pause", "resume"]);
  return halves(
    column(
      isDeployed && [outputsCard(instance), resourcesCard(instance)],
      childrenCard(instance),
      attributesCard(instance, entry),
    ),
    column(isDeployed && driftCard(instance, pausing), historyCard(events)),
  );
}

function title(instance) {
  const { service, name, team, version, phase, health, parent } = instance;
  const subtitle = [
    h("span", { class: "row", role: "status" }, badge(phase), instance.active && badge(health)),
    h("span", {}, link(to.inventory({ service }), service), ` · team ${team} · version ${version}`),
    parent && h("span", {}, "part of ", link(to.instance(parent), parent.name)),
  ];
  // A failure's own notice offers the others.
  const usual = phase === "failed" ? ["delete"] : ["edit", "rollback", "commit", "delete"];
  return heading(name, subtitle, controls(instance, [...usual, "forget"]));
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
