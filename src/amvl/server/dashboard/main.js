// Signs in, then starts the panels that the key may use.

import { call, savedKey, saveKey, signOut, takeSignOutReason } from "./api.js";
import { startBrowse } from "./browse.js";
import { byId } from "./dom.js";
import { addMemory } from "./editor.js";
import { startOverview } from "./overview.js";
import { startPolicy } from "./policy.js";
import { startScopes } from "./scopes.js";
import { startSearch } from "./search.js";
import { announce, state } from "./state.js";

function show(view) {
  for (const tab of document.querySelectorAll("[data-view]")) {
    const chosen = tab.dataset.view === view;
    tab.setAttribute("aria-current", chosen);
    byId(tab.dataset.view).hidden = !chosen;
  }
  announce(`show:${view}`);
}

function start({ scopes, whole_store, read_only }) {
  Object.assign(state, { scopes, wholeStore: whole_store, write: !read_only });
  for (const node of document.querySelectorAll("[data-needs]")) {
    node.hidden = !state[node.dataset.needs];
  }
  for (const tab of document.querySelectorAll("[data-view]")) {
    tab.onclick = () => show(tab.dataset.view);
  }
  byId("read-only").hidden = state.write;
  byId("sign-out").onclick = () => signOut();
  byId("add").onclick = addMemory;
  startScopes();
  startOverview();
  startSearch();
  startBrowse();
  startPolicy();
  show("search");
  byId("sign-in").remove();
  byId("app").hidden = false;
  byId("query").focus();
}

function askForKey(message) {
  byId("sign-in").hidden = false;
  byId("sign-in-error").textContent = message;
  byId("key").focus();
}

async function signIn(key) {
  // `fetch` would refuse such a header, and look like a network failure.
  if (!/^[!-~]+$/.test(key)) return askForKey("A key is printable ASCII, with no spaces.");
  try {
    const access = await call("GET", "/v1/scopes", { key });
    if (!byId("sign-in")) return; // An earlier submission got there first.
    saveKey(key);
    start(access);
  } catch (error) {
    askForKey(error.message);
  }
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("key").value.trim());
};

if (savedKey()) signIn(savedKey());
else askForKey(takeSignOutReason());
