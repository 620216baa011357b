// Sending one change, perhaps more than once, and saying truly what became of it.

import { failure, say } from "./widgets.js";

const UNSURE = ["no_answer", "bug"];

/** Gives a function for each try. The tries share a key, so the server takes only one of them. */
export function sender(send) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let mayHaveArrived = false;
  return async (options) => {
    try {
      await send({ ...options, key });
    } catch (error) {
      // An earlier try went through, and differed from this one only in its reason.
      if (error.code === "key_reused") return;
      mayHaveArrived ||= UNSURE.includes(error.code);
      throw Object.assign(error, { mayHaveArrived });
    }
  };
}

/** For an error from a `sender`. */
export function setback(error) {
  if (UNSURE.includes(error.code)) {
    const advice =
      "It is safe to try again: it is done only once, with the first reason to arrive.";
    return failure("It may have gone through", error, say(advice));
  }
  if (error.mayHaveArrived) {
    return failure("An earlier try may have gone through", error, say("The history will tell."));
  }
  if (error.code === "stale") {
    const message = "It has changed since you looked. Cancel, and look at it again.";
    return failure("Nothing was done", { message });
  }
  return failure("It did not go through", error);
}
