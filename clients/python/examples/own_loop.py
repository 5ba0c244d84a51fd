"""A hand-written loop that is corrected during its final answer. It needs a server, and no key or extra."""

import uuid

from steerway import Call, Client, Step, Turn
from steerway.types import Reply

session = Client().session(f"count-{uuid.uuid4().hex[:8]}")


def model(step: Step) -> Reply:
    """Takes the place of a real model, which would get `step.history`."""
    last = step.history[-1]
    if step.number == 1:
        return {"calls": [{"id": "c1", "tool": "count_words", "input": {"text": last["text"]}, "effect": "read"}]}
    if last["role"] == "tool":
        step.emit("That has ")
        # A person would do this meanwhile, from the console or with `steerway send`.
        session.steer("Just the number.")
        return {"text": f"That has {last['text']} words."}
    return {"text": next(entry["text"] for entry in step.history if entry["role"] == "tool")}


def tool(call: Call) -> str:
    return str(len(call.input["text"].split()))


def loop(turn: Turn) -> None:
    for step in turn:
        step.request(model)
        step.run(tool)


session.configure(agent="external")
session.send("How many words are these?")
session.run(loop)
for entry in session.transcript()["entries"]:
    if entry["text"]:
        print(f"{entry['role']}: {entry['text']}")
