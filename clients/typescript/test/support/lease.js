import { token } from "./server.js";

/** Makes a fetch tell its worker that leases last `ttl` seconds. One that really is short can run out on a busy machine. */
export const withTtl = (ttl, fetch) => async (url, init) => {
  const response = await fetch(url, init);
  return url.endsWith("/work") && response.status === 200 ? Response.json({ ...(await response.json()), ttl }) : response;
};

/** Returns a fetch whose worker loses its turn, as in a crash, just ahead of its first request with this ending. */
export function losingLeaseAt(ending) {
  async function losing(url, init) {
    if (!losing.lost && url.endsWith(ending)) {
      losing.lost = true;
      await fetch(url.match(/.*\/leases\/[^/]+/)[0], { method: "DELETE", headers: { Authorization: `Bearer ${token}` } });
    }
    return fetch(url, init);
  }
  return losing;
}
