// Keeping what is on the screen current, from the server's stream of events.

import { events, get } from "./api.js";
import { fill, patch } from "./dom.js";
import { badge, button, column, failure, loading, row } from "./widgets.js";

const REST = 400; // between two loads of one thing, however many events there are
const RECONNECT = 3000;
const TICK = 30_000; // for what makes no event, such as "2 minutes ago"

const followers = new Set();
let stream, retry;

export function connect() {
  disconnect();
  stream = events();
  stream.onopen = () => {
    showConnection(badge("live", "good"));
    refreshAll();
  };
  stream.onmessage = ({ data }) => tell({ ...JSON.parse(data), topic: "instances" });
  for (const topic of ["stacks", "upgrades"]) stream.addEventListener(topic, () => tell({ topic }));
  stream.onerror = () => {
    showConnection(badge("reconnecting", "warn"));
    disconnect();
    retry = setTimeout(reconnect, RECONNECT);
  };
}

export function disconnect() {
  stream?.close();
  clearTimeout(retry);
}

// A stream cannot say why it failed. A plain request can, and so notices a session that has ended.
function reconnect() {
  get("/overview").then(connect, (error) => {
    if (error.status !== 401) retry = setTimeout(reconnect, RECONNECT);
  });
}

// A browser has only six connections to a server, so tabs in the background give theirs up.
document.addEventListener("visibilitychange", () => {
  if (!stream || document.getElementById("shell").hidden) return;
  if (document.hidden) disconnect();
  else reconnect();
});

setInterval(() => stream?.readyState === EventSource.OPEN && refreshAll(), TICK);

function showConnection(state) {
  fill(document.getElementById("connection"), state);
}

export function refreshAll() {
  tell({ topic: "everything" });
}

function tell(event) {
  for (const follower of followers) follower(event);
}

/**
 * A part of a page that shows `draw(await load())`, and does so again after each event that
 * `concerns` it, until `signal` says that the page was left. `refresh()` asks for that by hand.
 */
export function live({ signal, concerns, load, draw }) {
  const [trouble, content] = [column(), column(loading())];
  let running = false;
  let stale = false;

  async function update() {
    try {
      const data = await load();
      if (signal.aborted) return;
      patch(content, draw(data));
      patch(trouble);
    } catch (error) {
      content.querySelector(":scope > .loading")?.remove();
      const title = content.hasChildNodes()
        ? "This may be out of date"
        : "This could not be loaded";
      patch(trouble, failure(title, error, row(button("Try again", refresh))));
    }
  }

  async function refresh() {
    stale = true;
    if (running) return;
    running = true;
    while (stale && !signal.aborted) {
      stale = false;
      await update();
      await new Promise((resolve) => setTimeout(resolve, REST));
    }
    running = false;
  }

  const follower = (event) => (event.topic === "everything" || concerns(event)) && refresh();
  if (!signal.aborted) followers.add(follower);
  signal.addEventListener("abort", () => followers.delete(follower));
  refresh();
  return Object.assign(column(trouble, content), { className: "column live", refresh });
}

export function on(...topics) {
  return (event) => topics.includes(event.topic);
}
