// Where things are in the console.

import { path, withQuery } from "./api.js";

export const to = {
  catalog: () => "#/catalog",
  order: (service) => path`#/catalog/${service}`,
  inventory: (query) => withQuery("#/inventory", query),
  instance: ({ service, team, name }) => path`#/inventory/${service}/${team}/${name}`,
  edit: (instance) => `${to.instance(instance)}/edit`,
  pools: () => "#/pools",
  pool: (name) => path`#/pools/${name}`,
  stacks: () => "#/stacks",
  stack: (name) => path`#/stacks/${name}`,
  upgrades: () => "#/upgrades",
  upgrade: (id) => path`#/upgrades/${id}`,
};
