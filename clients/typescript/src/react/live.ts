import type { CallView, MessageView, NoteView, SessionInfo, Update } from "../types.js";

/** One thing in a conversation. `key` is unique and stable, and `seq` says when it first showed. */
export type Item = { key: string; seq: number } & (
  | { type: "message"; message: MessageView }
  | { type: "reply"; text: string; reasoning: string; streaming: boolean }
  | { type: "call"; call: CallView; output: string }
  | { type: "note"; note: Pick<NoteView, "text" | "detail" | "warning">; rejected?: MessageView }
);

/** A session's view, as far as it has come. */
export interface Live {
  items: Item[];
  /** Is undefined until the view has caught up, and while the session does not exist. */
  info?: SessionInfo;
  waits: Record<string, string>;
}

export const empty: Live = { items: [], waits: {} };

/** The most items that are kept, and the most characters of a running call's output. The oldest go first. */
const maxItems = 2000;
const maxOutput = 2 ** 16;

/** Returns the view after these updates. Items that they do not change keep their identity. */
export function applyUpdates(live: Live, updates: Update[]): Live {
  let { info, waits } = live;
  let items = [...live.items];
  const find = <T extends Item["type"]>(type: T, key: string) => items.findLast((item): item is Item & { type: T } => item.type === type && item.key === key);
  const put = (item: Item) => {
    const at = items.findLastIndex(({ key }) => key === item.key);
    const old = items[at];
    if (old) items[at] = { ...item, seq: old.seq };
    else items.push(item);
  };
  for (const update of updates) {
    const { seq, message, text, reply, call, turn, note, rewind } = update;
    if (message?.change === "rejected" && !message.from) {
      // If another message is delivered beside it, the turn goes on and nothing else tells of this one.
      const words = `A message was rejected, so the agent never saw it${message.reason ? `: ${message.reason}` : "."}`;
      put({ type: "note", key: `rejected ${message.id}`, seq, note: { text: words, warning: true }, rejected: message });
    } else if (message) {
      const key = `message ${message.id}`;
      const old = message.change === "delivered" ? message : find("message", key)?.message;
      if (old) put({ type: "message", key, seq, message: message.text_left_out ? { ...message, text: old.text, parts: old.parts } : message });
    } else if (text?.kind === "text" || text?.kind === "reasoning") {
      const key = `reply ${text.turn}.${text.step}`;
      const old = find("reply", key) ?? { type: "reply", key, seq, text: "", reasoning: "", streaming: true };
      put({ ...old, [text.kind]: old[text.kind] + text.text });
    } else if (text?.kind === "output") {
      const old = find("call", `call ${text.call}`);
      if (old) put({ ...old, output: ((text.gap ? "" : old.output) + text.text).slice(-maxOutput) });
    } else if (reply) {
      const key = `reply ${reply.turn}.${reply.step}`;
      const broken = reply.replaces && items.findLast((item): item is Item & { type: "reply" } => item.type === "reply" && item.key !== key);
      if (broken) put({ ...broken, text: withoutLastBytes(broken.text, reply.replaces ?? 0) });
      if (reply.text || reply.reasoning) put({ type: "reply", key, seq, text: reply.text ?? "", reasoning: reply.reasoning ?? "", streaming: false });
      else items = items.filter((item) => item.key !== key);
    } else if (call) {
      const key = `call ${call.id}`;
      const streamed = call.change === "started" || call.change === "ended" ? "" : find("call", key)?.output;
      put({ type: "call", key, seq, call, output: call.output ?? streamed ?? "" });
    } else if (turn?.words) {
      put({ type: "note", key: `turn ${turn.turn}`, seq, note: { text: turn.words, warning: turn.outcome === "failed" } });
    } else if (note) {
      put({ type: "note", key: `note ${seq}`, seq, note });
    } else if (rewind) {
      items = items.filter((item) => item.seq < rewind.from);
    } else if (update.session) {
      [info, waits] = [update.session, update.waits ?? {}];
    }
  }
  return { items: items.slice(-maxItems), info, waits };
}

function withoutLastBytes(text: string, bytes: number): string {
  return new TextDecoder().decode(new TextEncoder().encode(text).slice(0, -bytes));
}
