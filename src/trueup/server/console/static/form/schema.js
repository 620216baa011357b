// A service's JSON Schema, as the form needs it.

/**
 * The schema of one value, with references followed and `X | None` turned into X and `nullable`.
 * What is inside is resolved on demand, since a part may hold parts of its own kind.
 */
export function resolve(schema, definitions = schema.$defs ?? {}) {
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return resolve({ ...definitions[$ref.split("/").at(-1)], ...own }, definitions);
  const options = anyOf?.filter((option) => option.type !== "null");
  if (options?.length === 1) return resolve({ ...options[0], ...own, nullable: true }, definitions);
  return {
    ...own,
    item: () => resolve(own.items ?? own.additionalProperties ?? {}, definitions),
    property: (name) =>
      resolve(own.properties?.[name] ?? own.additionalProperties ?? {}, definitions),
  };
}

/** The attribute that tells the parts in a list apart, if there is one. */
export function keyOf(list) {
  return list.item()["x-key"];
}
