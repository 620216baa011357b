// Every instance, a page at a time. All that picks the page is in the URL.

import { get, path, seesEveryTeam } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { live, on } from "../live.js";
import {
  HEALTHS,
  PHASES,
  badge,
  card,
  empty,
  faint,
  heading,
  labelled,
  link,
  linkButton,
  phaseBadges,
  row,
  spread,
  table,
  time,
} from "../widgets.js";
import { capital, count, number, spaced } from "../words.js";

const PAGE = 50;
const FILTERS = ["q", "service", "phase", "health", "team"];

export async function inventoryPage({ query, signal }) {
  const { items: services } = await get("/catalog");
  const results = live({ signal, concerns: on("instances"), load: () => load(query), draw });

  // The page stays in place, so that a filter keeps the focus while it is typed in.
  function filter(name, value) {
    query = { ...query, [name]: value, cursor: null };
    history.replaceState(null, "", to.inventory(query));
    results.refresh();
  }

  const bound = (name, label, control) => {
    control.value = query[name] ?? "";
    control.oninput = () => filter(name, control.value.trim());
    return labelled(label, control);
  };
  const search = (placeholder) => h("input", { type: "search", autocomplete: "off", placeholder });
  const choice = (values) =>
    h(
      "select",
      {},
      h("option", { value: "" }, "Any"),
      values.map((value) => h("option", { value }, spaced(value))),
    );
  return [
    heading("Inventory", "Every instance that you may see."),
    h(
      "div",
      { class: "filters", role: "search" },
      bound("q", "Search", search("Name or value")),
      bound("service", "Service", choice(services.map(({ name }) => name))),
      bound("phase", "Phase", choice(PHASES)),
      bound("health", "Health", choice(HEALTHS)),
      seesEveryTeam() && bound("team", "Team", search("Any")),
    ),
    results,
  ];
}

async function load(query) {
  const { service, q, phase, health, team, sort, cursor } = query;
  const route = service ? path`/services/${service}` : "/services";
  const asked = { q, phase, health, team, sort: sort ?? "name", cursor, limit: PAGE };
  return { query, ...(await get(route, asked)) };
}

function draw({ query, items, next, previous, skipped, total }) {
  const pager = (cursor, label) => linkButton(to.inventory({ ...query, cursor }), label);
  const range =
    items.length < total && `${number(skipped + 1)} to ${number(skipped + items.length)} of `;
  return [
    card(null, items.length ? table("Instances", columns(query), items) : nothing(query)),
    spread(
      h(
        "p",
        { class: "faint", role: "status" },
        items.length > 0 && [range, count(total, "instance")],
      ),
      row(
        previous ? pager(null, "First page") : null,
        previous !== null && pager(previous, "Previous page"),
        next && pager(next, "Next page"),
      ),
    ),
  ];
}

function columns(query) {
  const current = query.sort ?? "name";
  const sortable = (name, cell, wide) => {
    const sort = current === name ? `-${name}` : name;
    const title = link(to.inventory({ ...query, sort, cursor: null }), capital(name));
    return {
      title,
      cell,
      wide,
      sorted: { [name]: "ascending", [`-${name}`]: "descending" }[current],
    };
  };
  return [
    sortable("name", (each) => link(to.instance(each), each.name)),
    sortable("service", (each) => each.service, true),
    sortable("team", (each) => each.team, true),
    sortable("phase", (each) => row(phaseBadges(each))),
    sortable("health", (each) => badge(each.health)),
    sortable("updated", (each) => faint(time(each.updated)), true),
  ];
}

function nothing(query) {
  if (query.cursor || FILTERS.some((name) => query[name])) {
    return empty(
      seesEveryTeam() ? "Nothing matches" : "Nothing of your team's matches",
      "Change a filter, or ",
      link(to.inventory(), "clear them all"),
      ".",
    );
  }
  return empty("No instances yet", "Order the first from the ", link(to.catalog(), "catalog"), ".");
}
