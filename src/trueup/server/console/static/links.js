// Where things are in the console.

import { path, withQuery } from "./api.js";

export const to = {
  catalog: () => "#/catalog",
  order: (service) => path`#/catalog/${service}`,
  inventory: (query) => withQuery("#/inventory", query),
  // The name of a deleted instance may be another's by now.
  instance: ({ service, team, name, phase, id }) =>
    withQuery(path`#/inventory/${service}/${team}/${name}`, { id: phase === "deleted" && id }),
  edit: (instance) => `${to.instance(instance)}/edit`,
  pools: () => "#/pools",
  pool: (name) => path`#/pools/${name}`,
  stacks: () => "#/stacks",
  stack: (name) => path`#/stacks/${name}`,
  upload: (name) => withQuery("#/upload", { name }),
  upgrades: () => "#/upgrades",
  upgrade: (id) => path`#/upgrades/${id}`,
};
