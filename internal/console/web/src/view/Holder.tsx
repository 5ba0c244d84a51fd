import { grant } from "../state/grant";
import { signOut } from "../state/token";

/** Whose token the page uses, and how far it goes. */
export function Holder() {
  if (!grant.value) return null;
  const { name, prefix, scopes, expires } = grant.value;
  return (
    <section class="holder" aria-label="Your token">
      <bdi class="clip">{name || "The server’s own token"}</bdi>
      {name && <p>Scopes: {scopes.join(", ")}</p>}
      {prefix && (
        <p>
          Sessions that begin with <code>{prefix}</code>
        </p>
      )}
      {expires && <p>Until {new Date(expires).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}</p>}
      <button type="button" onClick={signOut}>
        Change token
      </button>
    </section>
  );
}
