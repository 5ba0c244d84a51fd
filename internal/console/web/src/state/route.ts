import { signal } from "@preact/signals";
import { newID } from "./client";
import { grant } from "./grant";
import { setToken, storageKey } from "./token";

const longestID = 128;
const prefix = () => grant.peek()?.prefix ?? "";
// The session may exist after all, if a reply was lost, so the next person gets another id.
const unusedKey = () => storageKey(`unused.${JSON.stringify([grant.peek()?.name, prefix()])}`);

/** A route that is not `named` stands for the session that its first message will create. */
export const route = signal({ session: "", named: false });

export const linkTo = (session: string) => `#session=${encodeURIComponent(session)}`;

function readFragment() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const session = fields.get("session");
  const token = fields.get("token");
  if (token !== null) {
    setToken(token);
    history.replaceState(null, "", session ? linkTo(session) : location.pathname + location.search);
  }
  route.value = { session: session || unusedID(), named: Boolean(session) };
}

/** Makes an id for a new session, inside the token's prefix. */
export const freshID = () => `${prefix()}web-${newID(5)}`.slice(0, longestID);

// The id outlives a reload, so that a first message that is sent again meets the same session.
function unusedID(): string {
  const id = sessionStorage.getItem(unusedKey()) ?? freshID();
  sessionStorage.setItem(unusedKey(), id);
  return id;
}

/** Notes that a session exists, and names it in the address if it is on show. */
export function sessionExists(session: string) {
  if (sessionStorage.getItem(unusedKey()) !== session) return;
  sessionStorage.removeItem(unusedKey());
  if (route.peek().session === session) history.replaceState(null, "", linkTo(session));
  readFragment();
}

addEventListener("hashchange", readFragment);
// It runs at once, and again when the prefix is known.
grant.subscribe(readFragment);
