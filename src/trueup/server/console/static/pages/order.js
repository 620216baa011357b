// Ordering an instance.

import { ApiError, get, path, request, seesEveryTeam } from "../api.js";
import { fieldsOf } from "../form/fields.js";
import { reviewedForm } from "../form/review.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { refusalOf, whyNoOrder } from "../refusals.js";
import { heading, prose, say } from "../widgets.js";

const NAME = { type: "string", description: "It cannot change later." };
const TEAM = {
  type: "string",
  default: "default",
  description: "Its members can see and change it.",
};

export async function orderPage({ params: { service }, signal }) {
  const entry = await get(path`/catalog/${service}`);
  const title = heading(`Order ${service}`, say(prose(entry.description)));
  const refusal = await refusalOf("member", await whyNoOrder(entry));
  if (refusal) return [title, refusal];
  const properties = seesEveryTeam() ? { name: NAME, team: TEAM } : { name: NAME };
  const identity = fieldsOf(resolve({ properties, required: ["name"] }), {}, {});
  const attributes = fieldsOf(
    resolve(entry.schema),
    {},
    { suggest: suggester(() => identity.read().team) },
  );
  return [
    title,
    reviewedForm({
      signal,
      fields: [identity, attributes],
      terms: (preview) => ({
        name: preview.name,
        verb: entry.approve.includes("create") ? "Ask for approval" : "Place order",
        next: to.instance(preview),
      }),
      back: to.catalog(),
      read: () => ({ ...identity.read(), attributes: attributes.read() }),
      send(body, options) {
        checkNames(body);
        return request("POST", path`/services/${service}`, { body, ...options });
      },
    }),
  ];
}

// The API refuses these too, but without saying which field it means.
function checkNames({ name = "", team = "default" }) {
  const message =
    "use up to 63 letters, digits, '-', '_' and '.', and start with a letter or digit";
  const problems = Object.entries({ name, team })
    .filter(([, text]) => !/^[A-Za-z0-9][\w.-]{0,62}$/.test(text))
    .map(([path]) => ({ path, message }));
  if (problems.length) throw new ApiError(422, { code: "invalid", problems });
}

export function suggester(team) {
  return async (service, q) => {
    const { shared } = await get(path`/catalog/${service}`);
    const { items } = await get(path`/services/${service}`, {
      q,
      team: !shared && team(),
      phase: "active",
      limit: 20,
    });
    return items.map(({ name }) => name);
  };
}
