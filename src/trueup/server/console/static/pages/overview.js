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
  column,
  empty,
  faint,
  heading,
  level,
  link,
  list,
  notice,
  spread,
  time,
  toneOf,
} from "../widgets.js";
import { count, number } from "../words.js";
import { isNearlyFull, usage } from "./pools.js";

const FEW = 5;

export function overviewPage({ signal }) {
  const order =
    isAtLeast("member") &&
    h("a", { class: "button primary", href: to.catalog() }, "Order a service");
  return [
    heading("Overview", "What runs, and what needs a person.", order),
    live({ signal, concerns: on("instances", "upgrades"), load, draw }),
  ];
}

async function load() {
  const items = (route, query) => get(route, query).then((page) => page.items);
  const newest = (query) => items("/services", { ...query, sort: "-updated", limit: FEW });
  const [totals, failed, pending, pools, upgrades] = await Promise.all([
    get("/overview"),
    newest({ phase: "failed" }),
    newest({ phase: "pending" }),
    items("/pools"),
    seesEveryTeam() && items("/upgrades"),
  ]);
  return { totals, failed, pending, pools, upgrades };
}

function draw({ totals, failed, pending, pools, upgrades }) {
  return [
    column(pause(totals)),
    totals.total
      ? level(
          tally(
            "By phase",
            "phase",
            PHASES.filter((phase) => phase !== "deleted"),
            totals.phases,
          ),
          tally("By health", "health", HEALTHS, totals.health),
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
    level(failures(failed, totals.phases.failed), approvals(pending, totals.phases.pending)),
    level(fullPools(pools), upgrades && runningUpgrades(upgrades)),
  ];
}

function pause({ restored, repair_paused }) {
  if (restored) {
    return notice(
      "warn",
      "The database was restored",
      h("p", {}, "Allocation and repair wait until it has been checked against the clouds."),
    );
  }
  return (
    repair_paused &&
    notice(
      "warn",
      "Repair is paused",
      h("p", {}, "Drift is still reported, but nothing is repaired until an admin resumes it."),
    )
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

function failures(instances, total) {
  return card(
    "Failed",
    instances.length
      ? shortList(instances, total, "failed", ({ error }) => h("code", { class: "clipped" }, error))
      : empty("Nothing has failed", "When something does, look here for the reason."),
  );
}

function approvals(instances, total) {
  const request = ({ pending }) =>
    faint(`${pending.editors.join(", ")} asked to ${pending.operation} it`);
  return card(
    "Waiting for approval",
    instances.length
      ? shortList(instances, total, "pending", request)
      : empty("Nothing is waiting", "When an order needs approval, open it from here to decide."),
  );
}

function shortList(instances, total, phase, detail) {
  const line = (instance) => [
    spread(
      h(
        "span",
        {},
        link(to.instance(instance), instance.name),
        " ",
        faint(instance.service, " · ", instance.team),
      ),
      faint(time(instance.updated)),
    ),
    detail(instance),
  ];
  return [
    list(instances, line),
    total > FEW && link(to.inventory({ phase }), `See all ${count(total, "instance")}`),
  ];
}

function fullPools(pools) {
  const tight = pools.flatMap((pool) =>
    (pool.scopes.length ? pool.scopes : [pool]).filter(isNearlyFull).map((part) => [pool, part]),
  );
  const line = ([{ name }, part]) =>
    usage(h("span", {}, link(to.pool(name), name), " ", faint(part.scope)), part);
  return card(
    "Pools close to full",
    tight.length
      ? list(tight, line)
      : empty("Every pool has room", "See how much on the ", link(to.pools(), "pools page"), "."),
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
  return card(
    "Running upgrades",
    running.length
      ? list(running, line)
      : empty(
          "No upgrade is running",
          "Earlier runs are on the ",
          link(to.upgrades(), "upgrades page"),
          ".",
        ),
  );
}
