// Values, as people read them.

/** What the server shows in place of a secret. */
export const HIDDEN = "(sensitive)";

const UNITS = { day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en");

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const unit = Object.keys(UNITS).find((name) => seconds >= UNITS[name]);
  return unit ? relative.format(-Math.floor(seconds / UNITS[unit]), unit) : "just now";
}

export function moment(time) {
  return new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
}

export function number(value) {
  return Number(value).toLocaleString("en", { notation: value > 1e9 ? "scientific" : "standard" });
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function spaced(name) {
  return name.replaceAll("_", " ");
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function shown(value) {
  if (value === null || value === undefined) return "none";
  return typeof value === "string" && value ? value : JSON.stringify(value);
}
