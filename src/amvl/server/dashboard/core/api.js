// Calls to the server, and the key that they carry.

const KEY = "amvl.key";

export const savedKey = () => sessionStorage.getItem(KEY);
export const saveKey = (key) => sessionStorage.setItem(KEY, key);

/** Reloads, so that nothing that the key could see stays in the page. */
export function signOut(reason = "") {
  sessionStorage.clear();
  sessionStorage.setItem("amvl.reason", reason);
  location.reload();
}

export function takeSignOutReason() {
  const reason = sessionStorage.getItem("amvl.reason");
  sessionStorage.removeItem("amvl.reason");
  return reason ?? "";
}

/** Keeps the digits of a whole number that is too large for JavaScript, where the browser can. */
function exactly(_, value, context) {
  const isTooLarge = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isTooLarge && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

export async function call(method, path, { query = {}, body, key = savedKey() } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const url = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(url, { method, headers, body: JSON.stringify(body), cache: "no-store" });
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.ok) return JSON.parse(await response.text(), exactly);
  if (response.status === 401) {
    if (key === savedKey()) signOut("That key is no longer accepted. Sign in with another.");
    throw new Error("That key was not accepted. Check it for typing errors, or make a new one.");
  }
  const reply = await response.json().catch(() => null);
  const message = reply?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}
