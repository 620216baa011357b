// Signing in and out, and the frame around every page.

import * as api from "./api.js";
import { RECONNECT, connect, disconnect } from "./connection.js";
import { fill } from "./dom.js";
import { mayLeave } from "./leaving.js";
import { showPage } from "./router.js";
import { faint } from "./widgets.js";

const byId = (id) => document.getElementById(id);
const REFUSALS = new Map([
  ["failed", "The sign-in did not go through. Try again."],
  ["no_role", "You are in no group that has a role here. Ask an operator."],
  ["unavailable", "The identity provider does not answer. Try again later."],
]);
const refusal = REFUSALS.get(new URLSearchParams(location.search).get("refused"));
const SILENT = "The server does not answer.";
let visitor;

// The provider sends the browser back to the front page, so the one that was asked for is kept.
const asked = sessionStorage.getItem("page") ?? location.hash;
sessionStorage.removeItem("page");
history.replaceState(null, "", location.pathname + asked);

function enter() {
  const { name, role, team } = api.user;
  fill(byId("user"), name, faint(team ? `${role} in ${team}` : role));
  document.querySelector('nav [href="#/stacks"]').hidden = !api.isAtLeast("admin");
  document.querySelector('nav [href="#/upgrades"]').hidden = !api.seesEveryTeam();
  byId("starting").hidden = byId("door").hidden = true;
  byId("shell").hidden = false;
  connect();
  // Whoever comes back after their session ended finds what they had typed.
  const identity = JSON.stringify([name, role, team]);
  if (identity !== visitor) showPage();
  visitor = identity;
}

function askForToken(why = "") {
  disconnect();
  document.querySelector("dialog")?.close();
  byId("starting").hidden = byId("shell").hidden = true;
  byId("door").hidden = false;
  byId("refusal").textContent = why;
  byId("token").focus();
  api.get("/session/methods").then(
    (methods) => (byId("single-sign-on").hidden = !methods.includes("oidc")),
    () => {}, // signing in will say that the server does not answer
  );
}

byId("to-provider").onclick = () => {
  sessionStorage.setItem("page", location.hash);
  location.assign(api.singleSignOn(byId("which-team").value.trim()));
};

byId("which-team").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault(); // it would ask for a token
  byId("to-provider").click();
};

byId("door").onsubmit = async (event) => {
  event.preventDefault();
  try {
    await api.signIn(byId("token").value.trim());
  } catch (error) {
    return askForToken(error.code === "no_answer" ? SILENT : error.message);
  }
  byId("token").value = "";
  enter();
};

byId("sign-out").onclick = async () => {
  if (!mayLeave()) return;
  try {
    await api.signOut();
  } catch (error) {
    if (error.status !== 401) return alert(`You may still be signed in. ${error.message}`);
  }
  disconnect();
  location.reload();
};

byId("skip").onclick = () => byId("page").focus();
api.session.addEventListener("ended", () => askForToken("Your session has ended. Sign in again."));
addEventListener("hashchange", ({ oldURL }) => {
  if (!mayLeave()) history.replaceState(null, "", oldURL);
  else if (api.user) showPage();
});

// A server that is restarting still knows the session, so its silence is no reason to sign in.
function start() {
  api.resume().then(
    (user) => (user ? enter() : askForToken(refusal)),
    (error) => {
      if (error.status >= 400 && error.status < 500) return askForToken(error.message);
      byId("starting").textContent = `${SILENT} This page goes on by itself once it does.`;
      setTimeout(start, RECONNECT);
    },
  );
}

start();
