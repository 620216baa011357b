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

/** A Map from path to `{ name, schema, value }`. Null if the value can only be taken as a whole. */
export function inside(schema, value, path) {
  if (value === null || typeof value !== "object") return null;
  if (!Array.isArray(value)) {
    const entry = ([name, item]) => [
      named(path, name),
      { name, schema: schema.property(name), value: item },
    ];
    return new Map(Object.entries(value).map(entry));
  }
  const key = keyOf(schema);
  if (!key || value.some((item) => item?.[key] === undefined)) return null;
  const entry = (item) => [keyed(path, key, item[key]), { schema: schema.item(), value: item }];
  const items = new Map(value.map(entry));
  return items.size === value.length ? items : null;
}

/** Every `[path, { schema, value }]` in some attributes. */
function flatten(schema, value, path = "") {
  const items = inside(schema, value, path);
  if (!items?.size) return path ? [[path, { schema, value }]] : [];
  return [...items].flatMap(([at, item]) => flatten(item.schema, item.value, at));
}

export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** Each path of either, as `{ path, pool, before, after, differs }`. A side may be null. */
export function sideBySide(schema, ...sides) {
  const [old, next] = sides.map((side) => new Map(flatten(schema, side)));
  return [...new Map([...old, ...next])].map(([path, leaf]) => {
    const [before, after] = [old, next].map((side) => side.get(path)?.value ?? null);
    return { path, pool: leaf.schema["x-pool"], before, after, differs: !isSame(before, after) };
  });
}

/** The least `{ path, before, after }` that lead from one value to another. Undefined is absent. */
export function compare(schema, before, after, path = "") {
  if (isSame(before, after)) return [];
  const [old, next] = [inside(schema, before, path), inside(schema, after, path)];
  if (!old || !next) return [{ path, before, after }];
  return [...new Map([...old, ...next])].flatMap(([at, item]) =>
    compare(item.schema, old.get(at)?.value, next.get(at)?.value, at),
  );
}
