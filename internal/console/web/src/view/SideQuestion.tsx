import type { AsideView } from "steerway";
import type { Live } from "../state/live";
import { Copy } from "./Copy";
import { StoredImages } from "./Images";
import { Markdown } from "./Markdown";
import { ModeLabel, Said, Source } from "./Messages";

export function SideQuestion({ live, aside }: { live: Live; aside: AsideView }) {
  const streaming = aside.state === "pending";
  const answer = streaming ? live.streamed("answer", "").value : aside.answer;
  return (
    <article class="side-question" data-mode="aside" aria-label="Side question" aria-busy={streaming}>
      <p class="meta">
        <ModeLabel mode="aside" /> <Source message={aside} /> <span>The agent’s work does not see this.</span>
      </p>
      <Said text={aside.text} />
      <StoredImages session={live.id} content={aside} />
      {answer ? <Markdown text={answer} /> : streaming && <p class="thinking">Thinking…</p>}
      {aside.words && <p class="warning">{aside.words}</p>}
      {answer && !streaming && <Copy what="answer" text={answer} />}
    </article>
  );
}
