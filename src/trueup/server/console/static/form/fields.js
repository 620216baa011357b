// A form for a schema. A field is `{ element, read(), child(step), complain(message) }`.

import { h, newId } from "../dom.js";
import { worded } from "../problems.js";
import { button, column, faint, prose, row } from "../widgets.js";
import { capital, spaced } from "../words.js";
import { control } from "./controls.js";
import { parse } from "./paths.js";

/**
 * The fields of a part, or of a whole service. In `setting`, `deployed` locks what is fixed, and
 * `suggest(service, text)` gives the names of instances that an attribute may refer to.
 */
export function fieldsOf(schema, values, setting) {
  const fields = new Map(
    Object.keys(schema.properties).map((name) => {
      const own = schema.property(name);
      const given = values?.[name];
      const about = {
        label: labelOf(name, own),
        required: schema.required?.includes(name),
        locked: setting.deployed && own["x-fixed"] && given !== undefined,
      };
      return [name, field(own, given === undefined ? own.default : given, about, setting)];
    }),
  );
  return {
    element: column([...fields.values()].map((each) => each.element)),
    read: () => Object.fromEntries([...fields].map(([name, each]) => [name, each.read()])),
    child: (step) => fields.get(step),
  };
}

/** Puts a message beside the field that is nearest to its path. False if there is none. */
export function complain(fields, path, message) {
  let nearest = fields;
  for (const step of parse(path)) {
    const child = nearest.child?.(step);
    if (!child) break;
    nearest = child;
  }
  nearest.complain?.(capital(worded(message)));
  return nearest !== fields;
}

export function clearComplaints(form) {
  for (const error of form.querySelectorAll(".error")) error.textContent = "";
  for (const invalid of form.querySelectorAll("[aria-invalid]")) invalid.ariaInvalid = null;
}

// pydantic makes up a title where none is given, and "Bgp Key" is no better than the name.
function labelOf(name, { title, properties, enum: choices }) {
  const madeUp = !title || properties || choices || title.toLowerCase() === spaced(name);
  return madeUp ? spaced(name) : title;
}

function field(schema, value, about, setting) {
  // A secret comes back as one masked text, whatever its shape.
  if (schema.writeOnly && typeof value === "string") return single(schema, value, about, setting);
  if (schema.properties) {
    if (schema.nullable) return optionalPart(schema, value, about, setting);
    return group(schema, about, fieldsOf(schema, value, setting));
  }
  if (schema.items) return listOf(schema, value, about, setting);
  if (typeof schema.additionalProperties === "object") return mapOf(schema, value, about, setting);
  return single(schema, value, about, setting);
}

function single(schema, value, { label, required, locked }, setting) {
  const id = newId();
  const { element, read } = control(schema, value);
  const notes = notesOn(schema, locked);
  element.id = id;
  element.disabled ||= Boolean(locked);
  element.ariaRequired = required ? "true" : null;
  element.setAttribute("aria-describedby", notes.id);
  return {
    element: h(
      "div",
      { class: "field" },
      h("label", { for: id }, label, required && [" ", faint("required")]),
      element,
      schema["x-instance-of"] && suggestions(element, schema["x-instance-of"], setting),
      notes.element,
    ),
    read: () => read() ?? (schema.nullable && !schema["x-pool"] ? null : undefined),
    complain(message) {
      document.getElementById(id).ariaInvalid = "true";
      notes.complain(message);
    },
  };
}

function suggestions(input, service, { suggest }) {
  const choices = h("datalist", { id: newId() });
  input.setAttribute("list", choices.id);
  input.onfocus = input.oninput = async () => {
    const names = await suggest(service, input.value).catch(() => []);
    choices.replaceChildren(...names.map((value) => h("option", { value })));
  };
  return choices;
}

function notesOn(schema, locked) {
  const pool = schema["x-pool"];
  const help = [
    schema.description,
    pool && `From the pool ${pool}${schema.readOnly ? "" : ", unless you ask for a value"}.`,
    schema["x-instance-of"] && `The name of an active ${schema["x-instance-of"]}.`,
    schema["x-fixed"] &&
      (locked ? "Fixed: it cannot change." : "Cannot change once it is deployed."),
    schema.writeOnly && "Stored encrypted, and never shown again.",
  ];
  const id = newId();
  const error = h("p", { class: "error" });
  const text = help.filter(Boolean).join(" ");
  return {
    id,
    element: h(
      "div",
      { id, class: "notes" },
      error,
      text ? h("p", { class: "help" }, prose(text)) : null,
    ),
    complain: (message) => (error.textContent = `${error.textContent}\n${message}`.trim()),
  };
}

function group(schema, { label, locked }, content) {
  const notes = notesOn(schema, locked);
  const element = h(
    "fieldset",
    { disabled: locked, "aria-describedby": notes.id },
    h("legend", {}, label),
    column(notes.element, content.element),
  );
  return { ...content, element, complain: notes.complain };
}

/** Fields that the user adds and removes. `make(value)` gives one. */
function repeated({ label }, values, make, most = Infinity) {
  const items = [];
  const holder = column();
  const adder = button(`Add to ${label}`, () => {
    add(undefined).element.querySelector(":is(input, select, textarea, button):enabled")?.focus();
    changed();
  });
  const changed = () => {
    adder.hidden = items.length >= most;
    holder.dispatchEvent(new Event("input", { bubbles: true }));
  };
  function add(value) {
    const item = make(value);
    const line = h(
      "div",
      { class: "item" },
      item.element,
      button("Remove", () => {
        items.splice(items.indexOf(item), 1);
        line.remove();
        changed();
        adder.focus();
      }),
    );
    items.push(item);
    holder.append(line);
    return item;
  }
  values.forEach(add);
  changed();
  return { items, element: column(holder, row(adder)) };
}

/** An item cannot be left out as an attribute can, so one that is empty goes as empty text. */
function entered(item) {
  const value = item.read();
  return value === undefined ? "" : value;
}

function itemLabel(schema) {
  return { label: schema.properties ? schema.title : "value" };
}

function optionalPart(schema, value, about, setting) {
  const make = (each) => fieldsOf(schema, each, setting);
  const { items, element } = repeated(about, value ? [value] : [], make, 1);
  const read = () => items[0]?.read() ?? null;
  return group(schema, about, { element, read, child: (step) => items[0]?.child(step) });
}

function listOf(schema, values, about, setting) {
  const make = (value) => field(schema.item(), value, itemLabel(schema.item()), setting);
  const { items, element } = repeated(about, values ?? [], make);
  const has =
    ({ key, value }) =>
    (item) =>
      String(item.read()?.[key]) === value;
  return group(schema, about, {
    element,
    read: () => (items.length || !schema.nullable ? items.map((item) => entered(item)) : null),
    child: (step) => (step.key ? items.findLast(has(step)) : items[step]),
  });
}

function mapOf(schema, values, about, setting) {
  function make([name, value] = []) {
    const key = field({ type: "string" }, name, { label: "key" }, setting);
    const item = field(schema.item(), value, itemLabel(schema.item()), setting);
    return { key, item, element: h("fieldset", {}, column(key.element, item.element)) };
  }
  const { items, element } = repeated(about, Object.entries(values ?? {}), make);
  const entry = ({ key, item }) => [entered(key), entered(item)];
  // JSON cannot carry a key twice, so this is the one mistake that the server would never see.
  element.oninput = () => {
    const keys = items.map(({ key }) => entered(key));
    items.forEach(({ key }, index) => {
      const isRepeated = keys.indexOf(keys[index]) < index;
      const input = key.element.querySelector("input, textarea");
      input.setCustomValidity(isRepeated ? "Another entry has this key." : "");
    });
  };
  return group(schema, about, {
    element,
    read: () => (items.length || !schema.nullable ? Object.fromEntries(items.map(entry)) : null),
    child: (step) => items.find(({ key }) => key.read() === step)?.item,
  });
}
