// Keeping what is on the screen current.

import { report } from "./banner.js";
import { patch } from "./dom.js";
import { column, loading } from "./widgets.js";

const REST = 400; // between two loads of one thing, however many events there are

const followers = new Set();

export function tell(event) {
  for (const follower of [...followers]) follower(event);
}

export function refreshAll() {
  tell({ topic: "everything" });
}

export function on(...topics) {
  return (event) => topics.includes(event.topic);
}

/** Calls `react` after each event that it `concerns`, until `signal` says that the page was left. */
export function follow(signal, concerns, react) {
  const follower = (event) => (event.topic === "everything" || concerns(event)) && react();
  if (!signal.aborted) followers.add(follower);
  signal.addEventListener("abort", () => followers.delete(follower));
}

export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * A part of a page that shows `draw(await load())`, and follows the events that it `concerns`.
 * `refresh()` asks for that by hand. It shows `meanwhile` until the first load ends.
 */
export function live({ signal, concerns, load, draw, meanwhile = loading() }) {
  const content = column(meanwhile);
  let running = false;
  let stale = false;

  async function update() {
    try {
      const data = await load();
      if (signal.aborted) return;
      patch(content, draw(data));
      report(signal, content);
    } catch (error) {
      if (error.code === "not_found") patch(content);
      content.querySelector(":scope > .loading")?.remove();
      report(signal, content, { error, retry: refresh });
    }
  }

  async function refresh() {
    stale = true;
    if (running) return;
    running = true;
    while (stale && !signal.aborted) {
      stale = false;
      await update();
      await sleep(REST);
    }
    running = false;
  }

  follow(signal, concerns, refresh);
  refresh();
  return Object.assign(content, { refresh });
}
