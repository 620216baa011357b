// The one place where a page says that it is incomplete, however many of its parts have failed.

import { h, patch } from "./dom.js";
import { button, column, link, notice, quote, row, say } from "./widgets.js";

export const banner = column();
const reports = new Map();

/** `trouble` is `{ error, retry }`, or nothing once that is over. It also ends with `signal`. */
export function report(signal, part, trouble) {
  if (signal?.aborted) return;
  if (trouble && !reports.has(part)) signal?.addEventListener("abort", () => report(null, part));
  if (trouble) reports.set(part, trouble);
  else reports.delete(part);
  patch(banner, reports.size > 0 && h("div", { role: "alert" }, summary([...reports.values()])));
}

function summary(troubles) {
  const errors = troubles.map(({ error }) => error);
  if (errors.some(({ code }) => code === "no_answer")) {
    return notice(
      "bad",
      "The server does not answer",
      say(
        "What you see may be out of date. This page catches up by itself once the server is back.",
      ),
    );
  }
  const missing = errors.find(({ code }) => code === "not_found");
  if (missing) {
    const back = say("Start from the ", link("#/", "overview"), ".");
    return notice("idle", "It is not here", quote(missing.message), back);
  }
  return notice(
    "bad",
    "This page is incomplete, or out of date",
    [...new Set(errors.map(({ message }) => message))].map(quote),
    row(button("Try again", () => troubles.forEach(({ retry }) => retry()))),
  );
}
