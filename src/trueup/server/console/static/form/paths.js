// Paths into attributes, such as `uplinks[name=a].vlan`, as the API writes and reads them.

import { keyOf } from "./schema.js";

const WORD = String.raw`[^\s.\[\]="]+`;
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const STEP = new RegExp(
  String.raw`(${WORD})|\[(\d+|${QUOTED})\]|\[(${WORD})=(?:(${QUOTED})|([^\]"]+))\]`,
  "g",
);

/** A step is a name, an index, or `{ key, value }` for the item of a list that has that value. */
export function parse(path) {
  return [...path.matchAll(STEP)].map(([, word, index, key, quoted, bare]) =>
    key ? { key, value: bare ?? JSON.parse(quoted) } : (word ?? JSON.parse(index)),
  );
}

export function isWithin(path, outer) {
  return path === outer || path.startsWith(`${outer}.`) || path.startsWith(`${outer}[`);
}

function named(path, name) {
  if (!new RegExp(`^${WORD}$`).test(name)) return `${path}[${JSON.stringify(name)}]`;
  return path ? `${path}.${name}` : name;
}

function keyed(path, key, value) {
  return `${path}[${key}=${/^[^\]"]+$/.test(value) ? value : JSON.stringify(String(value))}]`;
}

/** A Map from path to `{ schema, value }`. Null if the value can only be taken as a whole. */
function inside(schema, value, path) {
  if (value === null || typeof value !== "object") return null;
  if (!Array.isArray(value)) {
    const entry = ([name, item]) => [
      named(path, name),
      { schema: schema.property(name), value: item },
    ];
    return new Map(Object.entries(value).map(entry));
  }
  const key = keyOf(schema);
  if (!key || value.some((item) => item?.[key] === undefined)) return null;
  const entry = (item) => [keyed(path, key, item[key]), { schema: schema.item(), value: item }];
  const items = new Map(value.map(entry));
  return items.size === value.length ? items : null;
}

/** Every `[path, value]` in some attributes. */
function flatten(schema, value, path = "") {
  const items = inside(schema, value, path);
  if (!items?.size) return path ? [[path, value]] : [];
  return [...items].flatMap(([at, item]) => flatten(item.schema, item.value, at));
}

/** Each path of either, as `{ path, before, after, differs }`. A side may be null. */
export function sideBySide(schema, ...sides) {
  const [old, next] = sides.map((side) => new Map(flatten(schema, side)));
  return [...new Map([...old, ...next]).keys()].map((path) => {
    const [before, after] = [old, next].map((side) => side.get(path) ?? null);
    return { path, before, after, differs: JSON.stringify(before) !== JSON.stringify(after) };
  });
}

/** The least `{ path, before, after }` that lead from one value to another. Undefined is absent. */
export function compare(schema, before, after, path = "") {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const [old, next] = [inside(schema, before, path), inside(schema, after, path)];
  if (!old || !next) return [{ path, before, after }];
  return [...new Map([...old, ...next])].flatMap(([at, item]) =>
    compare(item.schema, old.get(at)?.value, next.get(at)?.value, at),
  );
}
