import { batch, signal } from "@preact/signals";

/** Names a value in the browser's storage. Servers that are mounted under different prefixes of one origin share that storage. */
export const storageKey = (name: string) => `steerway${new URL(".", location.href).pathname.slice(0, -1)}.${name}`;

// Each tab has its own token, in sessionStorage. The one in localStorage is only what a new tab starts with.
const tokenKey = storageKey("token");
// The value under this key changes at every sign-out. A tab's token counts only while the tab has the latest value.
const signOutKey = storageKey("signed-out");

const missedSignOut = () => (sessionStorage.getItem(signOutKey) ?? "") !== (localStorage.getItem(signOutKey) ?? "");

export const token = signal("");
/** Why the server refused the token, once it has. */
export const tokenRefusal = signal("");

function adopt(value: string) {
  sessionStorage.setItem(tokenKey, value);
  sessionStorage.setItem(signOutKey, localStorage.getItem(signOutKey) ?? "");
  batch(() => {
    tokenRefusal.value = "";
    token.value = value;
  });
}

export function setToken(value: string) {
  localStorage.setItem(tokenKey, value.trim());
  adopt(value.trim());
}

/** Signs every tab of this browser out, also one that is asleep now. */
export function signOut() {
  localStorage.removeItem(tokenKey);
  localStorage.setItem(signOutKey, String(Math.random()));
  adopt("");
}

const own = sessionStorage.getItem(tokenKey);
if (own === null) adopt(localStorage.getItem(tokenKey) ?? "");
else adopt(missedSignOut() ? "" : own);

for (const event of ["storage", "pageshow"]) addEventListener(event, () => missedSignOut() && adopt(""));
// A link that is opened in a new tab belongs to the person whose tab it was in.
addEventListener("focus", () => token.peek() && !tokenRefusal.peek() && !missedSignOut() && localStorage.setItem(tokenKey, token.peek()));
