import { client } from "../state/client";
import { grant } from "../state/grant";
import type { Live } from "../state/live";
import { sessionExists } from "../state/route";
import { useLoaded } from "./useLoaded";

/** Chooses the agent of a session that has no messages yet. Only the server's own token may. */
export function AgentChoice({ live }: { live: Live }) {
  const { value: agents = [] } = useLoaded(async () => (grant.peek()?.name ? [] : client.peek().agents()), []);
  const chosen = live.view.value.session?.agent;
  // A server always has the agent "external", which is of no use without a worker.
  const offered = agents.filter(({ name }, i) => name !== "external" || i === 0 || name === chosen);
  if (offered.length < 2) return null;
  const choose = (agent: string) =>
    live.act("choose the agent", async (s) => {
      await s.configure({ agent });
      sessionExists(live.id);
    });
  return (
    <label class="agent">
      Agent
      <select value={chosen ?? offered[0].name} onChange={(e) => choose(e.currentTarget.value)}>
        {offered.map(({ name, model }) => (
          <option key={name} value={name}>
            {model ? `${name} (${model})` : name}
          </option>
        ))}
      </select>
    </label>
  );
}
