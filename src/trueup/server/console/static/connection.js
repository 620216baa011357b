// The server's stream of events, and whether it can be believed.

import { events, probe } from "./api.js";
import { report } from "./banner.js";
import { fill } from "./dom.js";
import { refreshAll, tell } from "./live.js";
import { badge } from "./widgets.js";

export const RECONNECT = 3000;
const SILENCE = 13_000; // the server says every five seconds that it is alive
const TICK = 30_000; // for what makes no event, such as "2 minutes ago"

let stream, timer;

export function connect() {
  disconnect();
  stream = events();
  stream.onopen = () => {
    show(badge("live", "good"));
    report(null, "connection");
    refreshAll();
  };
  stream.onmessage = ({ data }) => tell({ ...JSON.parse(data), topic: "instances" });
  for (const topic of ["stacks", "upgrades", "drift"]) {
    stream.addEventListener(topic, () => tell({ topic }));
  }
  // A frozen server keeps its connections open, so only its silence gives it away.
  for (const sign of ["open", "message", "alive"]) stream.addEventListener(sign, expectMore);
  stream.onerror = () => reconnectIn(RECONNECT);
  expectMore();
}

export function disconnect() {
  stream?.close();
  clearTimeout(timer);
}

function expectMore() {
  clearTimeout(timer);
  timer = setTimeout(() => reconnectIn(0), SILENCE);
}

function reconnectIn(delay) {
  show(badge("reconnecting", "warn"));
  disconnect();
  timer = setTimeout(reconnect, delay);
}

// A stream cannot say why it failed. A plain request can, and so notices a session that has ended.
async function reconnect() {
  try {
    await probe("/drift");
  } catch (error) {
    if (error.status === 401) return;
    report(null, "connection", { error, retry: reconnect });
    return reconnectIn(RECONNECT);
  }
  report(null, "connection");
  connect();
}

function show(state) {
  fill(document.getElementById("connection"), state);
}

// A browser has only six connections to a server, so tabs in the background give theirs up.
document.addEventListener("visibilitychange", () => {
  if (!stream || document.getElementById("shell").hidden) return;
  if (document.hidden) disconnect();
  else reconnectIn(0);
});

setInterval(() => stream?.readyState === EventSource.OPEN && refreshAll(), TICK);
