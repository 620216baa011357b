// Every request that the console makes. The session is a cookie that no script can read.

const ROOT = "api/v1";
const ROLES = ["viewer", "member", "approver", "admin"];

/** `{ name, role, team, csrf }`, or null. */
export let user = null;

/** Dispatches `ended` when the server no longer knows the session. */
export const session = new EventTarget();

export class ApiError extends Error {
  /** What has no `code` is not the server's own answer: a proxy gave it, or nobody did. */
  constructor(status, { code = "no_answer", detail, problems = [] }) {
    super(detail || (status ? `A proxy answered with status ${status}.` : "No answer came."));
    Object.assign(this, { status, code, problems });
  }
}

const PATIENCE = 8000;
let line = new AbortController();

/** Asks for something cheap. If even that is not answered, every request under way is given up. */
export async function probe(route) {
  const timer = setTimeout(() => {
    line.abort();
    line = new AbortController();
  }, PATIENCE);
  try {
    return await get(route);
  } finally {
    clearTimeout(timer);
  }
}

/** A tag for paths, which escapes what is put in: path`/pools/${name}`. */
export function path(pieces, ...values) {
  return String.raw(pieces, ...values.map(encodeURIComponent));
}

/** Empty values are left out, and a list repeats its name. */
export function withQuery(base, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => [name, each]),
  );
  return pairs.length ? `${base}?${new URLSearchParams(pairs)}` : base;
}

/** Gives JSON as it is, and any other answer as `{ text, headers }`. */
export async function request(method, route, { query, body, version, key } = {}) {
  const headers = Object.entries({
    "Content-Type": body && "application/json",
    "Idempotency-Key": key,
    "If-Match": version !== undefined && `"${version}"`,
    "X-CSRF-Token": method !== "GET" && user?.csrf,
  }).filter(([, value]) => value);
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  let response, text;
  try {
    response = await fetch(withQuery(ROOT + route, query), { ...options, signal: line.signal });
    text = await response.text();
  } catch {
    throw new ApiError(0, {});
  }
  const isJson = text && response.headers.get("Content-Type")?.includes("json");
  const answer = isJson ? JSON.parse(text, exactly) : text && { text, headers: response.headers };
  if (response.ok) return answer || null;
  if (response.status === 401 && route !== "/session") session.dispatchEvent(new Event("ended"));
  throw new ApiError(response.status, isJson ? answer : {});
}

// An integer that a JavaScript number would round stays text, with all of its digits.
function exactly(name, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context ? context.source : value;
}

export function get(route, query) {
  return request("GET", route, { query });
}

/** A request about an instance, or a stack, which has no service. `tail` follows its name. */
export function about({ service, name, team, id }, method, tail = "", { query, ...options } = {}) {
  const route = service ? path`/services/${service}/${name}` : path`/stacks/${name}`;
  const which = { team, id: method === "GET" && id };
  return request(method, route + tail, { query: { ...which, ...query }, ...options });
}

export function events() {
  return new EventSource(`${ROOT}/events`);
}

export async function resume() {
  user = await probe("/session");
  return user;
}

export async function signIn(token) {
  user = await request("POST", "/session", { body: { token } });
}

export function singleSignOn(team) {
  return withQuery(`${ROOT}/session/oidc`, { team });
}

export async function signOut() {
  await request("DELETE", "/session");
  user = null;
}

/** Only to leave out what would be refused. It is the API that decides. */
export function isAtLeast(role) {
  return ROLES.indexOf(user.role) >= ROLES.indexOf(role);
}

export function seesEveryTeam() {
  return user.team === null;
}
