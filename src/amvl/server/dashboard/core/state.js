// What the key may do, and the panels' events: "view" when that moves, and "change" after a write.

export const state = { scopes: [], wholeStore: false, write: false };

const events = new EventTarget();

export function on(names, listener) {
  for (const name of [names].flat()) events.addEventListener(name, () => listener());
}

export const announce = (name) => events.dispatchEvent(new Event(name));
