// The stacks that the server keeps true.

import { get, path, request } from "../api.js";
import { fill, h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import { planView } from "../plan.js";
import {
  badge,
  button,
  card,
  code,
  column,
  empty,
  failure,
  faint,
  halves,
  heading,
  link,
  notice,
  row,
  table,
  time,
} from "../widgets.js";
import { driftCard, outputsCard, resourcesCard, topologyCard, whenSettled } from "./deployed.js";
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
        : empty(
            "No stacks yet",
            "Hand a stack file to the server with ",
            code("PUT /api/v1/stacks/NAME"),
            ".",
          ),
    );
  return [
    heading("Stacks", "Stack files that the server keeps true."),
    live({ signal, concerns: on("stacks"), load: () => get("/stacks"), draw }),
  ];
}

export function stackPage({ params: { name }, signal }) {
  const route = path`/stacks/${name}`;
  const part = (load, draw) => live({ signal, concerns: on("stacks"), load, draw });
  const look = () => get(route);
  const settled = (tail) => whenSettled(look, () => get(route + tail));
  return [
    part(look, ({ phase, health, version, error }) => [
      heading(name, [
        badge(phase),
        badge(health),
        h("span", {}, link(to.stacks(), "stack"), ` · version ${version}`),
      ]),
      error &&
        notice(
          "bad",
          "It failed",
          h("pre", {}, error),
          h("p", {}, "Retry if the cause has been fixed, or hand the server a new file."),
          retrying(route, version),
        ),
    ]),
    part(settled("/graph"), topologyCard),
    part(settled("/plan"), (plan) => plan && card("Plan", planView(plan))),
    part(
      () => Promise.all([look(), get(`${route}/history`)]),
      ([stack, history]) =>
        halves(
          column(outputsCard(stack), resourcesCard(stack)),
          column(driftCard(stack), historyCard(history.items)),
        ),
    ),
  ];
}

function retrying(route, version) {
  const trouble = column();
  const retry = () =>
    request("POST", `${route}/retry`, { version }).catch((error) =>
      fill(trouble, failure("It did not go through", error)),
    );
  return [trouble, row(button("Retry", retry, "primary"))];
}
