// The control for one plain value: `{ element, read() }`. It reads undefined while it is empty.

import { h } from "../dom.js";
import { HIDDEN, shown } from "../words.js";

const EXAMPLES = {
  ipv4: "192.0.2.1",
  ipv4interface: "192.0.2.1/24",
  ipv4network: "192.0.2.0/24",
  ipv6: "2001:db8::1",
  ipv6interface: "2001:db8::1/64",
  ipv6network: "2001:db8::/64",
};

export function control(schema, value) {
  if (schema.readOnly) return allocated(value);
  if (schema.writeOnly && (schema.type === "string" || value === HIDDEN))
    return secret(schema, value);
  if (schema.enum || "const" in schema) return choice(schema, schema.enum ?? [schema.const], value);
  if (schema.type === "boolean") {
    return schema.nullable ? choice(schema, [true, false], value) : checkbox(value);
  }
  return ["string", "integer", "number"].includes(schema.type) ? typed(schema, value) : json(value);
}

function allocated(value) {
  const element = h("input", { disabled: true, value, placeholder: "Chosen for you" });
  return { element, read: () => undefined };
}

function secret(schema, value) {
  // A form that is built anew around another's edit is given what was typed into it before.
  const isTyped = typeof value === "string" && ![HIDDEN, schema.default].includes(value);
  const kept = value === HIDDEN || isTyped ? HIDDEN : undefined;
  const placeholder = kept && "Unchanged";
  const attributes = { type: "password", autocomplete: "new-password", placeholder };
  const box = textBox(attributes, isTyped ? value : "");
  const meaning = schema.type === "string" ? String : parsed;
  return { element: box.element, read: () => (box.text() ? meaning(box.text()) : kept) };
}

function choice(schema, values, value) {
  const option = (each) => h("option", { selected: each === value }, shown(each));
  const element = h(
    "select",
    {},
    h("option", {}, schema.nullable ? "none" : "Choose…"),
    values.map(option),
  );
  return { element, read: () => values[element.selectedIndex - 1] };
}

function checkbox(value) {
  const element = h("input", { type: "checkbox", checked: value === true });
  return { element, read: () => element.checked };
}

function typed(schema, value) {
  const isText = schema.type === "string";
  const inputmode = schema.type === "integer" && schema.minimum >= 0 && "numeric";
  const box = textBox({ inputmode, placeholder: placeholderOf(schema) }, String(value ?? ""));
  const read = () => {
    const text = box.text();
    if (!text) return undefined;
    // What a JavaScript number cannot hold goes as text, for the server to read or refuse.
    return !isText && String(Number(text)) === text && Number.isFinite(+text) ? +text : text;
  };
  return { element: box.element, read };
}

function placeholderOf(schema) {
  if (schema["x-pool"]) return "Chosen for you";
  if (!schema.nullable && schema.default !== undefined) return String(schema.default);
  return EXAMPLES[schema.format] && `Such as ${EXAMPLES[schema.format]}`;
}

function json(value) {
  const text = value === undefined || value === null ? "" : JSON.stringify(value, null, 2);
  const element = h("textarea", { placeholder: "Text, or JSON", spellcheck: "false" }, text);
  return { element, read: () => (element.value.trim() ? parsed(element.value) : undefined) };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** One line, until it is given more: an input would drop the line breaks of a key or a script. */
function textBox(attributes, text) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes };
  let element = h(text.includes("\n") ? "textarea" : "input", plain);
  element.value = text;
  element.onpaste = ({ clipboardData }) => {
    if (!clipboardData.getData("text").trim().includes("\n") || element.nodeName !== "INPUT")
      return;
    const line = element;
    element = h("textarea", Object.fromEntries([...line.attributes].map((a) => [a.name, a.value])));
    element.value = line.value;
    element.setSelectionRange(line.selectionStart, line.selectionEnd);
    line.replaceWith(element);
    element.focus();
  };
  return { element, text: () => element.value };
}
