// The same chat on the hook alone, with no AI SDK.
import type { Client } from "steerway";
import { type Item, useSession } from "steerway/react";
import { Approval, Composer, Pending, useAttempt } from "./parts";

export function PlainChat({ client, id }: { client: Client; id: string }) {
  const live = useSession(client, id);
  const [attempt, refusal] = useAttempt();
  const error = refusal ?? live.error;
  return (
    <>
      <section>
        <ol aria-label="Conversation">
          {live.items.map((item) => (
            <li key={item.key} className={item.type === "message" && !item.message.from ? "user" : "assistant"}>{show(item)}</li>
          ))}
          {live.questions.map(({ id, tool, input, steers }) => (
            <li key={id}>
              <Approval tool={tool} input={input} decide={(approve) => attempt(live.answer(id, { approve }))} />
              {steers?.map((steer) => <small key={steer.id}>Not read yet: {steer.text}</small>)}
            </li>
          ))}
          <Pending live={live} attempt={attempt} />
        </ol>
      </section>
      {error && <p role="alert">{error.message}</p>}
      <Composer live={live} attempt={attempt} send={live.steer} />
    </>
  );
}

function show(item: Item) {
  switch (item.type) {
    case "message":
      return item.message.from ? <small>{`(${item.message.from})`}</small> : <p>{item.message.text}</p>;
    case "reply":
      return <p>{item.text}</p>;
    case "call":
      return <small>{`${item.call.tool}: ${item.call.status}`}</small>;
    case "note":
      return <small>{item.note.text}</small>;
  }
}
