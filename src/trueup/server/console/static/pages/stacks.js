// The stacks that the server keeps true.

import { about, get } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import { planView } from "../plan.js";
import {
  WORKING,
  badge,
  card,
  column,
  empty,
  faint,
  halves,
  heading,
  link,
  linkButton,
  loading,
  notice,
  quote,
  row,
  say,
  table,
  time,
} from "../widgets.js";
import { capital } from "../words.js";
import {
  cloudNotices,
  drawingOf,
  driftCard,
  outputsCard,
  repairActions,
  resourcesCard,
  topologyCard,
  whenChanged,
} from "./deployed.js";
import { actionButton, previewOf } from "./dialog.js";
import { historyCard } from "./history.js";

const COLUMNS = [
  { title: "Name", cell: ({ name }) => link(to.stack(name), name) },
  { title: "Phase", cell: ({ phase }) => badge(phase) },
  { title: "Health", cell: ({ health }) => badge(health) },
  { title: "On drift", cell: ({ on_drift }) => on_drift, wide: true },
  { title: "Updated", cell: ({ updated }) => faint(time(updated)), wide: true },
];

export function stacksPage({ signal }) {
  const draw = ({ items }) =>
    card(
      null,
      items.length
        ? table("Stacks", COLUMNS, items)
        : empty("No stacks yet", "Upload a stack file, and the server applies it and watches it."),
    );
  const upload = linkButton(to.upload(), "Upload a stack", "primary");
  return [
    heading("Stacks", "Stack files that the server keeps true.", upload),
    live({ signal, concerns: on("stacks"), load: () => get("/stacks"), draw }),
  ];
}

export function stackPage({ params, signal }) {
  const concerns = on("stacks", "drift");
  const part = (load, draw, meanwhile) => live({ signal, concerns, load, draw, meanwhile });
  // Its history outlasts it, and only that says whether there ever was such a stack.
  const look = async () => {
    const { items: events } = await about(params, "GET", "/history");
    const stack = await about(params, "GET").catch((error) => {
      if (error.code !== "not_found") throw error;
      return { ...params, phase: "deleted" };
    });
    return { ...stack, events };
  };
  const planOf = (stack, mayRead) =>
    mayRead && stack.phase === "active" && about(stack, "GET", "/plan");
  return [
    part(look, (stack) =>
      stack.phase === "deleted" ? gone(stack) : [title(stack), trouble(stack)],
    ),
    part(whenChanged(look, drawingOf), topologyCard, loading("Reading the cloud…")),
    part(whenChanged(look, planOf), (plan) => plan && card("Plan", planView(plan)), null),
    part(look, details),
  ];
}

function actionsOn(stack) {
  const { phase, events } = stack;
  const isDeleting =
    events.findLast(({ action }) => ["upload", "delete"].includes(action))?.action === "delete";
  return {
    ...repairActions(stack),
    retry: {
      label: isDeleting ? "Retry the delete" : "Retry",
      kind: "primary",
      route: ["POST", "/retry"],
      text: "The work goes on from where it stopped.",
      plan: previewOf(stack, ["POST", "/retry"]),
      applies: phase === "failed",
    },
    letGo: {
      label: "Let go",
      route: ["DELETE", ""],
      query: { keep: true },
      text: "The server forgets the stack and no longer repairs it. Its objects stay in the cloud.",
      applies: phase !== "deleting",
    },
    delete: {
      label: "Delete",
      kind: "danger",
      route: ["DELETE", ""],
      text: "Its objects are deleted.",
      plan: previewOf(stack, ["DELETE", ""]),
      applies: phase !== "deleting",
    },
  };
}

function controls(stack, ...names) {
  return names.map((name) => actionButton(stack, actionsOn(stack)[name]));
}

function title(stack) {
  const { name, phase, health, version } = stack;
  const subtitle = [
    h("span", { class: "row", role: "status" }, badge(phase), badge(health)),
    h("span", {}, link(to.stacks(), "stack"), ` · version ${version}`),
  ];
  const upload = linkButton(to.upload(name), "Upload again");
  return heading(name, subtitle, upload, controls(stack, "letGo", "delete"));
}

function trouble(stack) {
  const { phase, error, on_drift } = stack;
  const repairs = on_drift === "repair";
  const actions = () => repairs && controls(stack, "resume");
  return [
    error &&
      notice(
        "bad",
        "It failed",
        quote(error),
        say(
          "Nothing is repaired meanwhile. Retry if the cause has been fixed, or upload a new file.",
        ),
        row(controls(stack, "retry")),
      ),
    WORKING.includes(phase) &&
      notice("busy", `${capital(phase)}…`, say("This page follows along.")),
    cloudNotices(stack, { repairs, byHand: "upload its file again", actions }),
  ];
}

function gone({ name, events }) {
  const wasLetGo = events.at(-1)?.action === "let_go";
  return [
    heading(name, link(to.stacks(), "stack"), linkButton(to.upload(name), "Upload again")),
    wasLetGo
      ? notice("idle", "The server has let go of it", say("Its objects are still in the cloud."))
      : notice("idle", "It has been deleted", say("Its history stays here.")),
  ];
}

function details(stack) {
  if (stack.phase === "deleted") return historyCard(stack.events);
  const pausing = stack.on_drift === "repair" && controls(stack, "pause", "resume");
  return halves(
    column(outputsCard(stack), resourcesCard(stack)),
    column(driftCard(stack, pausing), historyCard(stack.events)),
  );
}
