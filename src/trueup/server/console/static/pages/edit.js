// Editing an instance. An edit is reviewed and saved against what is there now.

import { ApiError, about, get, path } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { fieldsOf } from "../form/fields.js";
import { merge } from "../form/merge.js";
import { compare, isSame, isWithin } from "../form/paths.js";
import { BUSY, PAUSE, reviewedForm } from "../form/review.js";
import { resolve } from "../form/schema.js";
import { to } from "../links.js";
import { sleep } from "../live.js";
import { refusalOf, whyNoEdit } from "../refusals.js";
import { WORKING, card, code, column, heading, loading, notice, row, say } from "../widgets.js";
import { HIDDEN } from "../words.js";
import { wasUndone } from "./history.js";
import { suggester } from "./order.js";
import { attributeChanges, attributeLines, droppedValues } from "./revisions.js";

export async function editPage({ params, signal }) {
  const [entry, opened] = await Promise.all([
    get(path`/catalog/${params.service}`),
    about(params, "GET"),
  ]);
  const title = heading(`Edit ${opened.name}`, `${opened.service} · team ${opened.team}`);
  const refusal = await refusalOf("member", whyNoEdit(opened));
  if (refusal) return [title, refusal];
  const schema = resolve(entry.schema);
  const holder = column();
  const fieldsFor = (instance, values) =>
    fieldsOf(schema, values, {
      deployed: Boolean(instance.active),
      suggest: suggester(() => opened.team),
    });
  // The instance that the form builds on, its attributes, and those as a form reads them.
  let seen, stored, base, fields;

  function buildOn(instance, attributes, values = attributes) {
    [seen, stored, base] = [instance, attributes, fieldsFor(instance, attributes).read()];
    fields = fieldsFor(instance, values);
    fill(holder, fields.element);
  }

  function read() {
    const edits = compare(schema, base, fields.read());
    const sets = edits.filter(({ after }) => after !== undefined);
    return {
      set: Object.fromEntries(sets.map((edit) => [edit.path, edit.after])),
      remove: edits.filter((edit) => !sets.includes(edit)).map((edit) => edit.path),
    };
  }

  async function catchUp({ show, signal }) {
    const now = await atRest(opened, () => show(card(null, loading(BUSY))));
    if (now.version === seen.version) return null;
    const [theirs, { actors, secrets }] = await Promise.all([newest(now), editsSince(seen)]);
    signal.throwIfAborted();
    if (isSame(theirs, stored) && !secrets.length) {
      seen = now;
      return null;
    }
    const changes = attributeChanges(entry, stored, theirs, secrets);
    const news = (...more) =>
      notice(
        "warn",
        "It changed while you were editing",
        say(actors.length ? `${actors.join(" and ")} got there first:` : "Now it has:"),
        changes,
        more,
      );
    const sides = {
      base,
      mine: fields.read(),
      theirs: fieldsFor(now, theirs).read(),
      stored: theirs,
    };
    const conflicts = [];
    merge(schema, sides, { secrets, prefersMine: (conflict) => conflicts.push(conflict) });
    const kept = conflicts.length
      ? await choose(conflicts, (form) => show(news(form)).focus())
      : [];
    const prefersMine = ({ path }) => kept.includes(path);
    buildOn(now, theirs, merge(schema, sides, { secrets, prefersMine }));
    show(card(null, loading("Working out the plan…")));
    return news(say("The form now has that, with your changes on top."));
  }

  // From the preview and not from the form, since the preview masks secrets.
  function terms(preview, { set, remove }) {
    const edited = [...Object.keys(set), ...remove];
    const secrets = attributeLines(entry, stored, preview.attributes)
      .filter(({ path, after }) => after === HIDDEN && edited.some((each) => isWithin(path, each)))
      .map(({ path }) => path);
    const dropped = droppedValues(entry, seen.active, preview.attributes);
    const waits = seen.pending || entry.approve.includes(seen.active ? "update" : "create");
    return {
      name: seen.name,
      verb: waits ? "Ask for approval" : "Save",
      next: to.instance(seen),
      isPointless: !edited.length && seen.phase === "active",
      explanation: [
        attributeChanges(entry, stored, preview.attributes, secrets),
        seen.pending && say("This adds to the request that is waiting for approval."),
        dropped && [
          say("These stay held for a rollback, until a commit or the next edit:"),
          dropped,
        ],
      ],
    };
  }

  buildOn(opened, await newest(opened));
  return [
    title,
    reviewedForm({
      signal,
      fields: [{ element: holder, child: (step) => fields.child(step) }],
      back: to.instance(opened),
      read,
      send: (body, options) =>
        about(params, "PATCH", "", { body, version: seen.version, ...options }),
      terms,
      catchUp,
    }),
  ];
}

/** A change that is being deployed may yet be rolled back, so there is nothing firm to build on. */
async function atRest(instance, meanwhile) {
  for (;;) {
    const now = await about(instance, "GET");
    if (["deleting", "deleted"].includes(now.phase)) {
      throw new ApiError(409, { code: "refused", detail: "Somebody has deleted it." });
    }
    if (!WORKING.includes(now.phase) || now.awaiting.length) return now;
    meanwhile();
    await sleep(PAUSE);
  }
}

/** The attributes that an edit starts from. A rejected order's are only in its preview. */
async function newest(instance) {
  const held = instance.candidate ?? instance.active ?? instance.previous;
  if (held) return held;
  const options = { body: {}, query: { preview: true } };
  return (await about(instance, "PATCH", "", options)).attributes;
}

/** Who has made the edits that still hold, and the paths of the secrets that those changed. */
async function editsSince(instance) {
  const { items } = await about(instance, "GET", "/history");
  const edits = items.filter(
    (event) => event.version > instance.version && event.changes.length && !wasUndone(event, items),
  );
  const masked = edits.flatMap(({ changes }) => changes).filter(({ after }) => after === HIDDEN);
  return {
    actors: [...new Set(edits.map(({ actor }) => actor))],
    secrets: masked.map(({ path }) => path),
  };
}

/** Has a form shown, and gives the paths at which the user keeps their own value. */
function choose(conflicts, show) {
  const option = (name, label, value, path) =>
    h(
      "label",
      { class: "option" },
      h("input", { type: "radio", name, value: path, required: true }),
      h("span", {}, `${label}: `, value === undefined ? "removed" : code(value)),
    );
  const question = ({ path, mine, theirs }) => {
    const name = newId();
    const options = [option(name, "Theirs", theirs, ""), option(name, "Mine", mine, path)];
    return h("fieldset", {}, h("legend", {}, code(path)), options);
  };
  return new Promise((resolve) => {
    const onsubmit = (event) => {
      event.preventDefault();
      resolve([...new FormData(event.target).values()]);
    };
    show(
      h(
        "form",
        { class: "column", onsubmit },
        say("You both changed these. Choose which to keep."),
        conflicts.map(question),
        row(h("button", { class: "primary" }, "Go on")),
      ),
    );
  });
}
