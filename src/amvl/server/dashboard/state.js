// What the panels share. They hear "scope" when another is chosen, and "change" after a write.

export const state = { scope: null, scopes: [], wholeStore: false, write: false };

const events = new EventTarget();

export const on = (name, listener) => events.addEventListener(name, () => listener());
export const announce = (name) => events.dispatchEvent(new Event(name));
