// From the URL's fragment to a page: a function of `{ params, query, signal }` that gives elements.

import { banner, report } from "./banner.js";
import { fill } from "./dom.js";
import { follow, on } from "./live.js";
import { catalogPage } from "./pages/catalog.js";
import { editPage } from "./pages/edit.js";
import { instancePage } from "./pages/instance.js";
import { inventoryPage } from "./pages/inventory.js";
import { orderPage } from "./pages/order.js";
import { overviewPage } from "./pages/overview.js";
import { poolPage, poolsPage } from "./pages/pools.js";
import { stackPage, stacksPage } from "./pages/stacks.js";
import { upgradePage, upgradesPage } from "./pages/upgrades.js";
import { uploadPage } from "./pages/upload.js";
import { card, column, empty, heading, link, loading } from "./widgets.js";

const ROUTES = [
  ["/", overviewPage, "Overview"],
  ["/catalog", catalogPage, "Catalog"],
  ["/catalog/:service", orderPage, "Order"],
  ["/inventory", inventoryPage, "Inventory"],
  ["/inventory/:service/:team/:name", instancePage, "Instance"],
  ["/inventory/:service/:team/:name/edit", editPage, "Edit"],
  ["/pools", poolsPage, "Pools"],
  ["/pools/:name", poolPage, "Pool"],
  ["/stacks", stacksPage, "Stacks"],
  ["/stacks/:name", stackPage, "Stack"],
  ["/upload", uploadPage, "Upload"],
  ["/upgrades", upgradesPage, "Upgrades"],
  ["/upgrades/:id", upgradePage, "Upgrade"],
];

const main = document.getElementById("page");
let visit;

export async function showPage() {
  const isFirst = !visit;
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [route, search] = (location.hash.slice(1) || "/").split("?");
  markSection(route);
  fill(main, column(banner, loading()));
  let content;
  try {
    const { page, title, params } = match(route);
    document.title = [params.name ?? params.service, title, "trueup"].filter(Boolean).join(" · ");
    content = await page({
      params,
      query: Object.fromEntries(new URLSearchParams(search)),
      signal,
    });
  } catch (error) {
    report(signal, "page", { error, retry: showPage });
    if (error.code !== "not_found") follow(signal, on(), showPage);
  }
  if (signal.aborted) return;
  fill(main, column(banner, content));
  scrollTo(0, 0);
  if (!isFirst) main.focus({ preventScroll: true });
}

function match(route) {
  for (const [pattern, page, title] of ROUTES) {
    const found = route.match(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`);
    if (!found) continue;
    const params = Object.entries(found.groups ?? {}).map(([k, v]) => [k, decodeURIComponent(v)]);
    return { page, title, params: Object.fromEntries(params) };
  }
  return { page: missingPage, title: "No such page", params: {} };
}

function missingPage() {
  return [
    heading("No such page"),
    card(
      null,
      empty("The address may be mistyped", "Start from the ", link("#/", "overview"), "."),
    ),
  ];
}

function markSection(route) {
  const section = route === "/upload" ? "#/stacks" : `#/${route.split("/")[1]}`;
  for (const each of document.querySelectorAll("header nav a")) {
    each.ariaCurrent = each.hash === section ? "page" : null;
  }
}
