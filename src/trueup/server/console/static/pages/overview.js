// What needs a person, at a glance.

import { get, isAtLeast, seesEveryTeam } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import {
  HEALTHS,
  PHASES,
  badge,
  bar,
  card,
  empty,
  faint,
  heading,
  help,
  level,
  link,
  linkButton,
  list,
  row,
  spread,
  time,
  toneOf,
} from "../widgets.js";
import { number } from "../words.js";
import { attentionList } from "./attention.js";
import { adminButton } from "./deployed.js";

export function overviewPage({ signal }) {
  const order = isAtLeast("member") && linkButton(to.catalog(), "Order a service", "primary");
  return [
    heading("Overview", "What needs a person, and what runs.", order),
    live({ signal, concerns: on("instances", "stacks", "upgrades", "drift"), load, draw }),
  ];
}

async function load() {
  const items = (route) => get(route).then((page) => page.items);
  const [totals, drift, attention, pools, upgrades, webhooks] = await Promise.all([
    get("/overview"),
    get("/drift"),
    items("/attention"),
    items("/pools"),
    seesEveryTeam() ? items("/upgrades") : [],
    isAtLeast("admin") ? items("/webhooks") : [],
  ]);
  return { totals, drift, attention, pools, upgrades, webhooks };
}

function draw(found) {
  const { total, phases, health } = found.totals;
  const living = PHASES.filter((phase) => phase !== "deleted");
  return [
    card("Needs a person", attentionList(found), sweeping(found.drift)),
    runningUpgrades(found.upgrades),
    total
      ? level(
          tally("By phase", "phase", living, phases),
          tally("By health", "health", HEALTHS, health),
        )
      : card(
          null,
          empty(
            "Nothing has been ordered yet",
            "Pick a service from the ",
            link(to.catalog(), "catalog"),
            " to order the first instance.",
          ),
        ),
  ];
}

function sweeping({ last_sweep, paused }) {
  return spread(
    last_sweep
      ? help("The last sweep of the clouds began ", time(last_sweep.started), ".")
      : help("There has been no sweep of the clouds yet, so drift and losses are not known."),
    row(
      adminButton("Sweep now", "POST", "/drift/sweep"),
      !paused && adminButton("Pause all repair", "PUT", "/drift/pause"),
    ),
  );
}

function tally(title, filter, states, counts) {
  const present = states.filter((state) => counts[state]);
  const total = present.reduce((sum, state) => sum + counts[state], 0);
  const figure = (state) =>
    link(
      to.inventory({ [filter]: state }),
      h("strong", {}, number(counts[state])),
      " ",
      badge(state),
    );
  return card(
    title,
    bar(
      present.map((state) => [toneOf(state), counts[state]]),
      total,
    ),
    h("div", { class: "counts" }, present.map(figure)),
  );
}

function runningUpgrades(upgrades) {
  const running = upgrades.filter((run) => run.state === "running");
  const line = (run) =>
    spread(
      h(
        "span",
        {},
        link(to.upgrade(run.id), run.fleet),
        " ",
        faint(`by ${run.operator}, `, time(run.started)),
      ),
      badge(run.state),
    );
  return running.length > 0 && card("Running upgrades", list(running, line));
}
