/** Makes a fetch tell its worker that leases last `ttl` seconds. One that really is short can run out on a busy machine. */
export const withTtl = (ttl, fetch) => async (url, init) => {
  const response = await fetch(url, init);
  return url.endsWith("/work") && response.status === 200 ? Response.json({ ...(await response.json()), ttl }) : response;
};
