// The server's drawing of a stack, coloured by what its plan would do.

import { h } from "./dom.js";
import { help, notice, say, scroller } from "./widgets.js";

// The one place where markup is parsed, and the only one that the page's policy allows.
const rules = { createHTML: (text) => text };
const policy = window.trustedTypes?.createPolicy("topology", rules) ?? rules;

/** `lost` are the addresses that had gone when the cloud was last read. */
export function topology({ text, headers }, lost) {
  const parsed = new DOMParser().parseFromString(policy.createHTML(text), "image/svg+xml");
  const drawing = parsed.documentElement;
  // It shrinks to fit, but scrolls rather than becoming too small to read.
  drawing.style.minWidth = `${drawing.getAttribute("width") * 0.7}px`;
  for (const box of drawing.querySelectorAll("[data-address]")) {
    box.classList.toggle("lost", lost.includes(box.dataset.address));
  }
  const isCompared = headers.get("Trueup-Compared") !== "false";
  return [
    !isCompared &&
      notice(
        "idle",
        "Not compared with the cloud",
        say("This is what should be there. Any of it may be missing, or differ."),
      ),
    h("div", { class: "topology" }, scroller("Topology", drawing)),
    help(
      isCompared && [
        "Grey is as it should be. Green (+) is missing, amber (~) differs, purple (±) must be ",
        "replaced, and red (-) is to go. ",
      ],
      lost.length > 0 && "What is struck through has been lost. ",
      "A dashed box is used, but not owned.",
    ),
  ];
}
