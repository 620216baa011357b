// Upgrade runs: what each has changed, and what it has left undone.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import {
  badge,
  card,
  code,
  empty,
  faint,
  heading,
  link,
  list,
  notice,
  row,
  say,
  spread,
  table,
  time,
} from "../widgets.js";
import { spaced } from "../words.js";
import { grids, hostsOf } from "./upgrade_grid.js";

const RECENT = 12;
const COLUMNS = [
  { title: "Fleet", cell: ({ id, fleet }) => link(to.upgrade(id), fleet) },
  { title: "State", cell: stateBadges },
  { title: "Operator", cell: ({ operator }) => operator, wide: true },
  { title: "Started", cell: ({ started }) => faint(time(started)) },
];

export function upgradesPage({ signal }) {
  const draw = ({ items }) =>
    card(
      null,
      items.length
        ? table("Upgrades", COLUMNS, items)
        : empty(
            "No upgrades yet",
            "Run ",
            code("trueup upgrade run FLEET"),
            " with this server's ",
            code("--db"),
            ", and watch it here.",
          ),
    );
  return [
    heading("Upgrades", "Runs over the cloud's own hosts, newest first."),
    live({ signal, concerns: on("upgrades"), load: () => get("/upgrades"), draw }),
  ];
}

export function upgradePage({ params: { id }, signal }) {
  const draw = (run) => [
    heading(run.fleet, [
      stateBadges(run),
      h(
        "span",
        {},
        link(to.upgrades(), "upgrade"),
        ` · started by ${run.operator}, `,
        time(run.started),
      ),
    ]),
    run.state !== "running" && [outOfService(run), run.state !== "done" && stopped(run)],
    card("Hosts", grids(run)),
    versions(run),
    run.events.length > 0 &&
      card("Latest events", list(run.events.slice(-RECENT).reverse(), eventLine)),
  ];
  return live({ signal, concerns: on("upgrades"), load: () => get(path`/upgrades/${id}`), draw });
}

function stillOut({ state, left_out }) {
  return state === "running" ? [] : left_out.filter((host) => !host.back_since);
}

/** Once another run has followed, this one's state is history and no alarm. */
function stateBadges(run) {
  const isPast = run.followed_by && run.state !== "done";
  return row(
    isPast ? badge(`${run.state}, and run again`, "idle") : badge(run.state),
    stillOut(run).length > 0 && badge("host out of service", "bad"),
  );
}

function outOfService(run) {
  const line = ({ host, application, is }) =>
    say(h("strong", {}, host), ` is ${is.join(" and ")} (${application}).`);
  return (
    stillOut(run).length > 0 &&
    notice(
      "bad",
      "Out of service",
      stillOut(run).map(line),
      say("No later run with this database has changed that."),
    )
  );
}

function stopped({ state, error, followed_by, left_out }) {
  const said = error && h("pre", {}, error);
  if (!followed_by) {
    return notice(
      state === "paused" ? "warn" : "bad",
      "The run has stopped",
      state === "interrupted" &&
        say("Its process ended without a word, as one that is killed does."),
      said,
      say("To go on from here, run ", code("trueup upgrade run"), " again."),
    );
  }
  const back = ({ host, back_since }) =>
    back_since &&
    say(
      `${host} has been back in service since `,
      link(to.upgrade(back_since), "a later run"),
      ".",
    );
  return notice(
    "idle",
    "This run is history",
    say("For how the fleet stands now, see ", link(to.upgrade(followed_by), "its latest run"), "."),
    left_out.map(back),
    said && h("details", {}, h("summary", {}, "Why it stopped at the time"), said),
  );
}

function versions(run) {
  const changes = hostsOf(run).flatMap(({ name: host, packages = [] }) =>
    packages.map((change) => ({ ...change, host })),
  );
  const alike = Map.groupBy(changes, ({ name, before, after }) => `${name} ${before} ${after}`);
  const columns = [
    { title: "Package", cell: ([{ name }]) => name },
    { title: "From", cell: ([{ before }]) => (before ? code(before) : faint("not installed")) },
    { title: "To", cell: ([{ after }]) => code(after) },
    { title: "Planned for", cell: (some) => [...new Set(some.map(({ host }) => host))].join(", ") },
  ];
  return changes.length > 0 && card("Versions", table("Versions", columns, [...alike.values()]));
}

function eventLine({ host, step, state, detail, time: when }) {
  return [
    spread(
      h("span", {}, h("strong", {}, host || "The fleet"), ` ${spaced(step)} `, faint(state)),
      faint(time(when)),
    ),
    detail ? h("pre", {}, detail) : null,
  ];
}
