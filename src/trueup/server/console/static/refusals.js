// What the server would refuse whatever is typed, so that nobody fills in a form in vain.

import { get, isAtLeast, path, user } from "./api.js";
import { notice, say } from "./widgets.js";

const RESTORED =
  "The database was restored. Nothing is changed until an operator has compared it with the clouds.";

/** A notice to show in place of a form that takes this role, or null. */
export async function refusalOf(role, reason) {
  const why = isAtLeast(role)
    ? reason || ((await get("/drift")).restored && RESTORED)
    : `This takes the role ${role}, and you are signed in as ${user.role}.`;
  return why ? notice("bad", "This would be refused", say(why)) : null;
}

/** Whoever sees every team has yet to choose one, so for them only the review can tell. */
export async function whyNoOrder({ name, per_team }) {
  if (per_team === null || user.team === null) return null;
  const { total } = await get(path`/services/${name}`, { team: user.team, limit: 1 });
  return (
    total >= per_team && `Team ${user.team} may have at most ${per_team} of these. Delete one first.`
  );
}

export function whyNoEdit({ parent, phase, pending }) {
  if (parent) return `It is part of ${parent.service}/${parent.name}. Edit that instead.`;
  if (phase === "deleting") return "It is being deleted.";
  if (phase === "deleted") return "It has been deleted.";
  const isInTheWay = pending && !["create", "update"].includes(pending.operation);
  return isInTheWay && `Have its pending ${pending.operation} approved, rejected or withdrawn first.`;
}
