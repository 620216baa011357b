// Ordering an instance, and editing one.

import { ApiError, about, get, path, request, seesEveryTeam } from "../api.js";
import { h } from "../dom.js";
import { fieldsOf } from "../form/fields.js";
import { compare, isWithin, sideBySide } from "../form/paths.js";
import { reviewedForm } from "../form/review.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { differences } from "../plan.js";
import { heading, notice, prose } from "../widgets.js";

const NAME = { type: "string", description: "It cannot change later." };
const TEAM = {
  type: "string",
  default: "default",
  description: "Its members can see and change it.",
};

export async function orderPage({ params: { service } }) {
  const entry = await get(path`/catalog/${service}`);
  const properties = seesEveryTeam() ? { name: NAME, team: TEAM } : { name: NAME };
  const identity = fieldsOf(resolve({ properties, required: ["name"] }), {}, {});
  const attributes = fieldsOf(
    resolve(entry.schema),
    {},
    { suggest: suggester(() => identity.read().team) },
  );
  return [
    heading(`Order ${service}`, h("p", {}, prose(entry.description))),
    reviewedForm({
      fields: [identity, attributes],
      verb: entry.approve.includes("create") ? "Ask for approval" : "Place order",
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
  if (problems.length) throw new ApiError(422, { problems });
}

export async function editPage({ params }) {
  const [entry, opened] = await Promise.all([
    get(path`/catalog/${params.service}`),
    about(params, "GET"),
  ]);
  const schema = resolve(entry.schema);
  const setting = { deployed: Boolean(opened.active), suggest: suggester(() => opened.team) };
  const base = await newest(opened);
  const attributes = fieldsOf(schema, base, setting);
  const untouched = attributes.read();
  let { version } = opened;

  // Only what was changed here is sent, so that a second try keeps what another has changed.
  function read() {
    const edits = compare(schema, untouched, attributes.read());
    const sets = edits.filter(({ after }) => after !== undefined);
    return {
      set: Object.fromEntries(sets.map((edit) => [edit.path, edit.after])),
      remove: edits.filter((edit) => !sets.includes(edit)).map((edit) => edit.path),
    };
  }

  // From the preview and not from the form, since the preview masks secrets.
  function explain(preview, { set, remove }) {
    const edited = [...Object.keys(set), ...remove];
    const isEdited = (line) => edited.some((outer) => isWithin(line.path, outer));
    return differences(sideBySide(schema, base, preview.attributes).filter(isEdited));
  }

  async function catchUp() {
    const { items } = await about(params, "GET", "/history");
    const missed = items.filter((event) => event.version > version);
    version = items.at(-1).version;
    const actors = [...new Set(missed.map((event) => event.actor))];
    return notice(
      "warn",
      "It changed while you were editing",
      h(
        "p",
        {},
        `Nothing was saved, because ${actors.join(" and ") || "somebody"} got there first.`,
      ),
      differences(missed.flatMap((event) => event.changes)),
      h("p", {}, "What you typed is still here. Review it again to put your changes on top."),
    );
  }

  return [
    heading(`Edit ${opened.name}`, `${opened.service} · team ${opened.team}`),
    reviewedForm({
      fields: [attributes],
      verb: entry.approve.includes(opened.active ? "update" : "create")
        ? "Ask for approval"
        : "Save",
      back: to.instance(opened),
      read,
      send: (body, options) => about(params, "PATCH", "", { body, version, ...options }),
      catchUp,
      explain,
    }),
  ];
}

/** The attributes that an edit starts from. A rejected order's are only in its preview. */
async function newest(instance) {
  const held = instance.candidate ?? instance.active ?? instance.previous;
  if (held) return held;
  const options = { body: {}, query: { preview: true } };
  return (await about(instance, "PATCH", "", options)).attributes;
}

function suggester(team) {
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
