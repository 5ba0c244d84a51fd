import type { AgentInfo } from "steerway";
import type { Live } from "../state/live";
import { sessionExists } from "../state/route";

/** Chooses the agent of a session that has no messages yet. */
export function AgentChoice({ live, agents }: { live: Live; agents: AgentInfo[] }) {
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
