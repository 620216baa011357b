// Handing the server a stack file, new or in place of one that it has.

import { ApiError, about, get } from "../api.js";
import { h } from "../dom.js";
import { fieldsOf } from "../form/fields.js";
import { reviewedForm } from "../form/review.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { refusalOf } from "../refusals.js";
import { column, heading, help, labelled, notice, say } from "../widgets.js";

const NAME = { type: "string", description: "As the file's `stack` has it." };
const SETTINGS = {
  vars: { description: "A JSON map. Those of an earlier upload are not kept." },
  on_drift: { enum: ["repair", "report"], default: "repair" },
};

export async function uploadPage({ query, signal }) {
  const title = heading("Upload a stack", "The server applies it, and keeps it true from then on.");
  const refusal = await refusalOf("admin");
  if (refusal) return [title, refusal];
  const find = async (name) => (await get("/stacks")).items.find((each) => each.name === name);
  let existing = await find(query.name);
  const identity = fieldsOf(resolve({ properties: { name: NAME }, required: ["name"] }), query, {});
  const settings = fieldsOf(resolve({ properties: SETTINGS }), existing, {});
  const file = fileField();

  async function catchUp() {
    const { name } = identity.read();
    if (!name) {
      const problems = [{ path: "name", message: "it is required" }];
      throw new ApiError(422, { code: "invalid", problems });
    }
    existing = await find(name);
  }

  return [
    title,
    reviewedForm({
      signal,
      fields: [identity, file, settings],
      back: existing ? to.stack(existing.name) : to.stacks(),
      read: () => ({ ...identity.read(), yaml: file.read(), ...settings.read() }),
      // Version 0 is that of no stack, so one that another uploads meanwhile is not replaced unseen.
      send: ({ name, ...body }, options) =>
        about({ name }, "PUT", "", { body, version: existing?.version ?? 0, ...options }),
      terms: (_, { name }) => ({
        name,
        verb: existing ? "Replace the file" : "Upload",
        next: to.stack(name),
        explanation:
          existing &&
          notice(
            "warn",
            "The server has this stack already",
            say(`Your file takes the place of version ${existing.version}.`),
          ),
      }),
      catchUp,
    }),
  ];
}

/** Null, and not a text with other letters in it, if it is neither UTF-8 nor marked as UTF-16. */
function decoded(bytes) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return null;
  }
}

function fileField() {
  const text = h("textarea", { rows: 14, wrap: "off", spellcheck: "false", required: true });
  const error = h("p", { class: "error", role: "alert" });
  const onchange = async ({ target }) => {
    if (!target.files.length) return;
    const found = decoded(new Uint8Array(await target.files[0].arrayBuffer()));
    error.textContent = found === null ? "This file is not Unicode. Save it as UTF-8." : "";
    text.value = found ?? "";
    text.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const element = column(
    labelled("Choose a file", h("input", { type: "file", accept: ".yaml,.yml,.json", onchange })),
    error,
    labelled("Or paste its text", text),
    help("It stands alone: the server reads no other file for it, and runs no command."),
  );
  return { element, read: () => text.value };
}
