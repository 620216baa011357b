// How full each pool is, and who holds each value.

import { get, path, seesEveryTeam } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import { worded } from "../problems.js";
import {
  badge,
  bar,
  card,
  code,
  column,
  empty,
  faint,
  heading,
  help,
  labelled,
  link,
  notice,
  quote,
  row,
  say,
  spread,
  table,
  toneOf,
} from "../widgets.js";
import { count, number, shown } from "../words.js";

const NEARLY_FULL = 0.8;
const MOST_CELLS = 512;
const MOST_ROWS = 200;

export function isNearlyFull({ used, size }) {
  return size > 0 && used / size >= NEARLY_FULL;
}

export function usage(title, part) {
  const { used, size } = part;
  if (!size) return spread(title, faint(`${number(used)} in use`));
  const tone = used >= size ? "bad" : isNearlyFull(part) ? "warn" : "good";
  return [
    spread(title, faint(`${number(used)} of ${number(size)} in use`)),
    bar([[tone, used]], size),
  ];
}

function limit({ per_team }) {
  return per_team !== null && faint(`A team may hold at most ${count(per_team, "value")}.`);
}

export function poolsPage({ signal }) {
  const tile = (pool) =>
    card(
      null,
      usage(h("h2", {}, link(to.pool(pool.name), pool.name)), pool),
      pool.scopes.map((part) => usage(part.scope, part)),
      limit(pool),
      pool.external && faint("Another system hands out these values, and knows how many are left."),
    );
  const draw = ({ items, problems }) => [
    problems.length > 0 &&
      notice("bad", "The catalog's pools do not fit what is in use", quote(problems.join("\n"))),
    items.length
      ? h("div", { class: "tiles" }, items.map(tile))
      : card(
          null,
          empty(
            "No pools",
            "Give an attribute in the catalog an ",
            code("allocated(pool)"),
            " default.",
          ),
        ),
  ];
  return [
    heading("Pools", "The values that trueup hands out."),
    live({ signal, concerns: on("instances"), load: () => get("/pools"), draw }),
  ];
}

export function poolPage({ params: { name }, signal }) {
  const search = h("input", { type: "search", maxlength: 200, oninput: () => content.refresh() });
  const content = live({
    signal,
    concerns: on("instances"),
    async load() {
      const value = search.value.trim();
      return { ...(await get(path`/pools/${name}`, { value })), value };
    },
    draw: (pool) => [
      card(
        "Usage",
        (pool.scopes.length ? pool.scopes : [pool]).map((part) => picture(part, pool.claims)),
        limit(pool),
      ),
      card("Holders", takenNotice(pool), holders(pool, pool.value.toLowerCase())),
    ],
  });
  const finder = labelled("Find a value or a holder", search);
  return [
    heading(name, link(to.pools(), "All pools"), h("div", { class: "filters" }, finder)),
    content,
  ];
}

/** A square for each value, the taken ones first. A pool with too many for that gets only a bar. */
function picture(part, claims) {
  const { scope, size, used } = part;
  const title = scope ?? "All values";
  if (!size || size > MOST_CELLS) return usage(title, part);
  const own = claims.filter((claim) => claim.scope === (scope ?? null));
  const taken = [...new Map(own.map((claim) => [claim.value, claim])).values()];
  // A prefix of another length than the pool's takes more or less than one square.
  const isOneEach = seesEveryTeam() ? taken.length === used : taken.length <= used;
  const cell = (_, index) => {
    const claim = taken[index];
    if (claim && isOneEach)
      return h("span", {
        class: toneOf(claim.state),
        title: `${shown(claim.value)}: ${claim.instance ?? claim.state}`,
      });
    return index < used
      ? h("span", { class: "idle", title: isOneEach ? "Not yours to see" : "In use" })
      : h("span", { class: "free" });
  };
  return [
    spread(title, faint(`${number(used)} of ${number(size)} in use`)),
    h("div", { class: "cells" }, Array.from({ length: size }, cell)),
    row(
      isOneEach && [...new Set(taken.map((claim) => claim.state))].map((state) => badge(state)),
      isOneEach && taken.length < used && badge("other teams', or reserved"),
    ),
  ];
}

/** For a value that was searched for, and has no holder that the user may see. */
function takenNotice({ value, taken_in = [], claims }) {
  const isListed = (scope) =>
    claims.some(
      (claim) => claim.scope === scope && `${claim.value}`.toLowerCase() === value.toLowerCase(),
    );
  const scopes = taken_in.filter((scope) => !isListed(scope));
  const where = scopes.every(Boolean) ? ` in ${scopes.join(" and ")}` : "";
  const why = "It is held or reserved, alone or as part of a larger value.";
  return (
    scopes.length > 0 &&
    notice(
      "warn",
      `${value} is taken${where}`,
      say(why, !seesEveryTeam() && " Only your own team's holders are named."),
    )
  );
}

function holders({ claims, used }, text) {
  const words = ({ value, scope, instance, team, note }) =>
    [value, scope, instance, team, note].join(" ");
  const found = claims.filter((claim) => words(claim).toLowerCase().includes(text));
  if (!found.length && used && !seesEveryTeam()) {
    return empty(
      text ? "Your team holds no such value" : "Your team holds none of its values",
      "That does not make a value free: those of other teams, and reserved ones, are not shown.",
    );
  }
  if (!claims.length) {
    return empty(
      "No holders to show",
      "Order from the ",
      link(to.catalog(), "catalog"),
      " a service that uses this pool.",
    );
  }
  if (!found.length) {
    return empty("No holder matches", "Try a part of a value, or of a name.");
  }
  const holder = ({ service, team, instance, note }) => [
    instance && link(to.instance({ service, team, name: instance }), instance),
    " ",
    note && faint(worded(note)),
  ];
  const columns = [
    { title: "Value", cell: ({ value, scope }) => [code(value), " ", faint(scope)] },
    { title: "Holder", cell: holder },
    { title: "Team", cell: (claim) => claim.team, wide: true },
    { title: "Attribute", cell: (claim) => claim.path && code(claim.path), wide: true },
    {
      title: "State",
      cell: ({ state, former }) =>
        former && state === "held" ? badge("held until a commit", "warn") : badge(state),
    },
  ];
  return column(
    table("Holders", columns, found.slice(0, MOST_ROWS)),
    found.length > MOST_ROWS &&
      faint(`The first ${MOST_ROWS} of ${number(found.length)}. Search to find the others.`),
    !seesEveryTeam() && help("Only your team's values are listed."),
  );
}
