// Merging two edits of the same attributes, three ways.

import { HIDDEN } from "../words.js";
import { inside, isSame, isWithin } from "./paths.js";

/**
 * Gives `stored` with my edits on top. `base`, `mine` and `theirs` are as a form reads them, and
 * `stored` is theirs as the server has it, which includes the allocated values.
 *
 * In `rules`, `secrets` are the paths that they changed behind a mask. Where both changed one
 * thing, `prefersMine({ path, mine, theirs })` decides. Its values are fit to show.
 */
export function merge(schema, sides, rules, path = "") {
  const { base, mine, theirs, stored } = sides;
  if (isSame(mine, base) || isSame(mine, theirs)) return stored;
  if (inside(schema, mine, path) && inside(schema, theirs, path)) {
    return mergeEach(schema, sides, rules, path);
  }
  if (isSame(theirs, base) && !rules.secrets.some((each) => isWithin(each, path))) return mine;
  const joined = Array.isArray(mine) && Array.isArray(theirs) && joinLists(sides);
  if (joined) return joined;
  return rules.prefersMine({ path, mine: masked(schema, mine), theirs: stored }) ? mine : stored;
}

function mergeEach(schema, sides, rules, path) {
  const [base, mine, theirs, stored] = ["base", "mine", "theirs", "stored"].map(
    (side) => inside(schema, sides[side], path) ?? new Map(),
  );
  const merged = [...new Map([...theirs, ...mine])].map(([at, item]) => {
    const of = (side) => side.get(at)?.value;
    const own = { base: of(base), mine: of(mine), theirs: of(theirs), stored: of(stored) };
    return [item.name, merge(item.schema, own, rules, at)];
  });
  const present = merged.filter(([, value]) => value !== undefined);
  return Array.isArray(sides.mine)
    ? present.map(([, value]) => value)
    : Object.fromEntries(present);
}

/** Items without a key cannot be told apart, so this takes a side that has only added some. */
function joinLists({ base, mine, theirs, stored }) {
  const old = base ?? [];
  const hasOnlyAdded = (side) => isSame(side.slice(0, old.length), old);
  const isNewTo = (other) => (item) => !other.some((each) => isSame(each, item));
  if (hasOnlyAdded(mine)) return [...stored, ...mine.slice(old.length).filter(isNewTo(theirs))];
  return hasOnlyAdded(theirs) && [...mine, ...stored.slice(old.length).filter(isNewTo(mine))];
}

function masked(schema, value) {
  if (value === null || value === undefined) return value;
  if (schema.writeOnly) return HIDDEN;
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((item) => masked(schema.item(), item));
  const entry = ([name, item]) => [name, masked(schema.property(name), item)];
  return Object.fromEntries(Object.entries(value).map(entry));
}
