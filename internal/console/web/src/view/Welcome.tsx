import { client } from "../state/client";
import type { Desk } from "../state/desk";
import { grant } from "../state/grant";
import type { Live } from "../state/live";
import { AgentChoice } from "./AgentChoice";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { useLoaded } from "./useLoaded";

/** These are cues of the demo model. To any other they would be a vague task that costs tokens. */
const demoStarters = ["edits", "Look around this project", "Give me the tour"];

const lessons = [
  { mode: "steer", name: "Steer", text: "Redirect the work. The agent reads it at its next step." },
  { mode: "followup", name: "Queue", text: "Line up another task. It gets a turn of its own, afterwards." },
  { mode: "inject", name: "Add context", text: "Pass on a fact. It joins the next step and starts nothing." },
] as const;

export function Welcome({ live, desk }: { live: Live; desk: Desk }) {
  // Only the server's own token may list the agents.
  const { value: agents = [] } = useLoaded(async () => (grant.peek()?.name ? [] : client.peek().agents()), []);
  const agent = agents.find(({ name }) => name === live.view.value.session?.agent) ?? agents.at(0);
  const starters = agent?.model === "demo" ? demoStarters : [];
  const start = (text: string) => {
    desk.outbox.send({ text, mode: "followup" });
    focusComposer();
  };
  return (
    <div class="welcome">
      <h2>Talk to the agent while it works</h2>
      <p>Give it a task, then keep typing. You will see where each message is, and when the agent has read it.</p>
      <AgentChoice live={live} agents={agents} />
      <div class="starters" hidden={starters.length === 0}>
        {starters.map((text) => (
          <button type="button" key={text} onClick={() => start(text)}>
            <Icon name="play" /> {text}
          </button>
        ))}
      </div>
      <dl>
        {lessons.map(({ mode, name, text }) => (
          <div key={mode} data-mode={mode}>
            <dt class="mode">
              <Icon name={mode} /> {name}
            </dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
