// The support agent. Its model is a script, so that the example needs no key.
import { setTimeout as sleep } from "node:timers/promises";

const tools = {
  find_order: { effect: "read", run: ({ order }) => `Order ${order} is a blue kettle for 39 euros. It left our warehouse on Monday, and should reach you on Thursday.` },
  refund: { effect: "irreversible", approval: true, run: ({ order }) => `Order ${order} is refunded. The money will be back on your card within three days.` },
};

/** Put a request to your own model in the place of this. */
function scriptedReply(history) {
  const last = history.findLast(({ role }) => role === "user" || role === "tool");
  if (last.status === "unknown" || last.status === "interrupted") return { text: "I was cut off, and cannot tell whether that went through." };
  if (last.role === "tool") return { text: last.status === "completed" ? last.text : "I have left the order as it was." };
  const order = history.flatMap(({ role, text }) => (role === "user" && text.match(/\d+/g)) || []).at(-1) ?? "1042";
  if (/refund/i.test(last.text)) return { text: `I can refund order ${order}, once you confirm it.`, tool: "refund", input: { order } };
  if (/order/i.test(last.text)) return { text: `Let me look up order ${order} for you.`, tool: "find_order", input: { order } };
  return { text: `You wrote "${last.text}" and I have noted that. I can also find an order or refund one.` };
}

export function supportAgent(pause = ({ signal }) => sleep(250, undefined, { signal })) {
  return async (turn) => {
    for await (const step of turn) {
      await step.request(async ({ history, emit, signal }) => {
        const { text, tool, input } = scriptedReply(history);
        for (const word of text.split(/(?<= )/)) {
          await pause({ word, signal });
          emit(word);
        }
        return { text, calls: tool ? [{ id: crypto.randomUUID(), tool, input, effect: tools[tool].effect, approval: tools[tool].approval }] : [] };
      });
      await step.run((call) => tools[call.tool].run(call.input));
    }
  };
}
