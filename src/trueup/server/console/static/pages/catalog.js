// The services that can be ordered.

import { get, isAtLeast } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { badge, card, code, empty, heading, link, prose, row, spread } from "../widgets.js";

export async function catalogPage() {
  const { items } = await get("/catalog");
  const subtitle = isAtLeast("member")
    ? "Pick a service. You see what it would do before you order it."
    : "You can look, but ordering takes the role member.";
  return [
    heading("Catalog", subtitle),
    items.length
      ? h("div", { class: "tiles" }, items.map(tile))
      : card(
          null,
          empty(
            "The catalog has no services",
            "Add a ",
            code("Service"),
            " class to the catalog's file, and start the server again.",
          ),
        ),
  ];
}

function tile({ name, description, approve, shared, per_team }) {
  const order = { class: "button primary", href: to.order(name), "aria-label": `Order ${name}` };
  return h(
    "section",
    { class: "card column tile" },
    spread(
      h("h2", {}, name),
      row(
        approve.includes("create") && badge("needs approval", "warn"),
        shared && badge("shared with every team"),
        per_team !== null && badge(`at most ${per_team} a team`),
      ),
    ),
    h("p", { class: "faint" }, prose(description)),
    spread(
      link(to.inventory({ service: name }), "See instances"),
      row(isAtLeast("member") && h("a", order, "Order")),
    ),
  );
}
