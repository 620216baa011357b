// Ordering an instance, and editing one: fill in the form, review what it would do, and send it.

import { about, get, path, request, seesEveryTeam } from "../api.js";
import { fill, h } from "../dom.js";
import { clearComplaints, complain, fieldsOf } from "../form/fields.js";
import { compare } from "../form/paths.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { consent, differences, losses, planView } from "../plan.js";
import {
  button,
  card,
  code,
  column,
  empty,
  halves,
  heading,
  labelled,
  loading,
  notice,
  prose,
  row,
  table,
  whileBusy,
} from "../widgets.js";

const NAME = { type: "string", description: "Letters, digits, '-', '_' and '.'." };
const TEAM = {
  type: "string",
  default: "default",
  description: "Its members can see and change it.",
};
const ALLOCATIONS = [
  { title: "Attribute", cell: ({ path }) => code(path) },
  { title: "Value", cell: ({ value }) => code(value) },
  { title: "Pool", cell: ({ pool }) => pool, wide: true },
];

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
    orderForm({
      fields: [identity, attributes],
      verb: entry.approve.includes("create") ? "Ask for approval" : "Place order",
      back: to.catalog(),
      read: () => ({ ...identity.read(), attributes: attributes.read() }),
      send: (body, options) => request("POST", path`/services/${service}`, { body, ...options }),
    }),
  ];
}

export async function editPage({ params }) {
  const [entry, opened] = await Promise.all([
    get(path`/catalog/${params.service}`),
    about(params, "GET"),
  ]);
  const schema = resolve(entry.schema);
  const setting = { deployed: Boolean(opened.active), suggest: suggester(() => opened.team) };
  const attributes = fieldsOf(schema, await newest(opened), setting);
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
    orderForm({
      fields: [attributes],
      verb: entry.approve.includes(opened.active ? "update" : "create")
        ? "Ask for approval"
        : "Save",
      back: to.instance(opened),
      read,
      send: (body, options) => about(params, "PATCH", "", { body, version, ...options }),
      catchUp,
      explain: () => differences(compare(schema, untouched, attributes.read())),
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
    const { items } = await get(path`/services/${service}`, {
      q,
      team: team(),
      phase: "active",
      limit: 20,
    });
    return items.map(({ name }) => name);
  };
}

function orderForm({ fields, verb, back, read, send, catchUp, explain }) {
  const panel = h("div", { class: "column review", tabindex: -1 });
  const reviewer = h("button", { class: "primary" }, "Review");
  const form = h(
    "form",
    { class: "card column", onsubmit: review, oninput: forget },
    fields.map((each) => each.element),
    row(reviewer, h("a", { class: "button", href: back }, "Cancel")),
  );
  let edition = 0;

  // A review holds only for what was in the form when it was made.
  function forget() {
    edition += 1;
    fill(
      panel,
      card(
        null,
        empty(
          "Nothing happens until you say so",
          "Fill in the form and press Review, to see the values that you would get and the plan.",
        ),
      ),
    );
  }

  function review(event) {
    event.preventDefault();
    whileBusy(reviewer, async () => {
      const [body, reviewed] = [read(), edition];
      clearComplaints(form);
      fill(panel, card(null, loading("Working out the plan…")));
      try {
        const plan = await send(body, { query: { preview: true } });
        if (reviewed === edition) show(offer(plan, body));
      } catch (error) {
        await refused(error);
      }
    });
  }

  function offer(plan, body) {
    // One key for each review, so that a second click after a lost answer orders nothing twice.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const reason = h("input", { autocomplete: "off" });
    const trouble = column();
    const submit = button(
      verb,
      () =>
        whileBusy(submit, async () => {
          try {
            const query = { reason: reason.value, allow_loss_of: losses(plan) };
            location.hash = to.instance(await send(body, { query, key }));
          } catch (error) {
            if (error.status && error.status < 500) await refused(error);
            else
              fill(
                trouble,
                h(
                  "p",
                  { class: "error", role: "alert" },
                  error.message,
                  " It is safe to try again.",
                ),
              );
          }
        }),
      "primary",
    );
    return card(
      "Review",
      explain?.(),
      plan.allocations.length > 0 && [
        h("h3", {}, "Allocations"),
        table("Allocations", ALLOCATIONS, plan.allocations),
      ],
      h("h3", {}, "Plan"),
      planView(plan),
      consent(plan, plan.name, submit),
      labelled("Reason, for the history", reason),
      trouble,
      row(submit),
    );
  }

  async function refused(error) {
    if (error.status === 412)
      return show(await catchUp().catch((other) => complaints([other.message])));
    const isPlaced = ({ path, message }) =>
      path && fields.some((each) => complain(each, path, message));
    const others = error.problems?.length
      ? error.problems
          .filter((each) => !isPlaced(each))
          .map(({ path, message }) => (path ? `${path}: ${message}` : message))
      : [error.message];
    show(complaints(others));
    form.querySelector("[aria-invalid]:enabled")?.focus();
  }

  function complaints(messages) {
    return notice(
      "bad",
      "It did not go through",
      form.querySelector(".error:not(:empty)") && h("p", {}, "Correct what is marked in the form."),
      messages.map((message) => h("pre", {}, message)),
    );
  }

  function show(content) {
    fill(panel, content).focus();
  }

  forget();
  return halves(form, panel);
}
