// The server's messages, for someone who has a browser and neither a shell nor the catalog's file.

// By a problem's code, a pattern for its message's last sentence. The server makes this module.
import ADVICE from "./advice.js";
import { spaced } from "./words.js";

const OPERATOR = "An operator has to give the server its login.";
const WORDS = {
  consent_needed:
    "Nobody had agreed to that. Ask for it again, and confirm the loss that is shown.",
  half_adopted: "An operator can delete it with the command line.",
  name_taken: "Choose another name, or edit that one.",
  name_shared: "Choose another name.",
  team_needed: "Open it from the inventory.",
  pool_exhausted: "Delete or commit an instance that holds one, or ask an operator for more.",
  pool_limit: "Delete or commit an instance that holds one.",
  pool_conflict: "Ask an operator to compare the pool with its inventory.",
  restored: "Nothing is changed until an operator has compared it with the clouds.",
  not_for_uploads: "Take that out of the file, or apply it with the command line.",
  no_cloud: OPERATOR,
  no_password: OPERATOR,
  no_kubeconfig: OPERATOR,
  not_adopted: "The author of the service or the stack can have it adopted.",
  unproven: "If it belongs here, the author of the service or the stack can have it adopted.",
  other_target: "An operator has to point the server at the cloud that it lives in.",
  var_needed: "Give it under vars.",
  not_forced: "The author of the service or the stack can have it taken by force.",
  protected: "The author of the service or the stack has to lift the protection first.",
  powered_off: "It has to be switched on first.",
  restart_pending: "Restart it for the change to take effect.",
  no_dhcp: "Choose another prefix, or do without DHCP.",
};
const FIELDS = { name_taken: "name", name_shared: "name" };

const POSITION = /(?<=^|: )(\/[^\n:]+|[^\n:]+\.py|[A-Za-z][\w.-]*):(\d+):\d+: /gm;
const KUBECONFIG = /(?<=there is no kubeconfig) at .*(?=\. )/g;
const VAR = /--var (?=\w+: )/g;
// Whoever uploads a file has its keys before them, and there a message starts with its line.
const SETTING = /(?<!^line \d+: .*)`([a-z_]+): ([\w-]+)`/gm;

/** It takes text, since errors, histories and drift reports are stored as text. */
export function worded(message) {
  const placed = message
    .replace(POSITION, (_, file, line) => (file.endsWith(".py") ? "" : `line ${line}: `))
    .replace(KUBECONFIG, "")
    .replace(VAR, "var ");
  const reword = (text, [code, advice]) =>
    text.replace(new RegExp(advice, "g"), WORDS[code] ?? "$&");
  return Object.entries(ADVICE)
    .reduce(reword, placed)
    .replace(SETTING, (_, key, value) => `${spaced(key)} set to ${value}`);
}

/** Each of an error's problems as `{ field, message, whole }`. `whole` also says where it is. */
export function problemsOf({ problems, message }) {
  return (problems?.length ? problems : [{ message }]).map(({ code, path, message, position }) => ({
    field: FIELDS[code] ?? path,
    message,
    whole: [position, path, message].filter(Boolean).join(": "),
  }));
}
