// What lies between two sets of an instance's attributes.

import { h } from "../dom.js";
import { isSame, sideBySide } from "../form/paths.js";
import { resolve } from "../form/schema.js";
import { differences } from "../plan.js";
import { code } from "../widgets.js";

/** As `sideBySide`. `secrets` are the paths that differ behind their masks. */
export function attributeLines(entry, before, after, secrets = []) {
  return sideBySide(resolve(entry.schema), before, after).map((line) => ({
    ...line,
    differs: line.differs || secrets.includes(line.path),
  }));
}

export function attributeChanges(...sides) {
  return differences(attributeLines(...sides).filter((line) => line.differs));
}

/** A list of the values from pools that `before` has and `after` does not. False if none. */
export function droppedValues(entry, before, after) {
  const lines = attributeLines(entry, before, after).filter(({ pool }) => pool);
  const stays = (line) =>
    lines.some(({ pool, after }) => pool === line.pool && isSame(after, line.before));
  const dropped = lines.filter((line) => line.before !== null && !stays(line));
  const item = ({ path, pool, before }) =>
    h("li", {}, code(before), ` of the pool ${pool}, for `, code(path));
  return dropped.length > 0 && h("ul", { class: "differences" }, dropped.map(item));
}
