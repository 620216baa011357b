// The server's drawing of a stack, coloured by what its plan would do.

import { h } from "./dom.js";
import { scroller } from "./widgets.js";

// The one place where markup is parsed, and the only one that the page's policy allows.
const rules = { createHTML: (text) => text };
const policy = window.trustedTypes?.createPolicy("topology", rules) ?? rules;

export function topology(text) {
  const parsed = new DOMParser().parseFromString(policy.createHTML(text), "image/svg+xml");
  const drawing = parsed.documentElement;
  // It shrinks to fit, but scrolls rather than becoming too small to read.
  drawing.style.minWidth = `${drawing.getAttribute("width") * 0.7}px`;
  return [
    h("div", { class: "topology" }, scroller("Topology", drawing)),
    h(
      "p",
      { class: "help" },
      "Grey is as it should be. Green (+) is missing, amber (~) differs, purple (±) must be ",
      "replaced, and red (-) is to go. A dashed box is used, but not owned.",
    ),
  ];
}
