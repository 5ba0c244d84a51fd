"""Measures the client's own CPU time for one worker step with one call: next, reply, start and finish.

It needs a running server, named by STEERWAY_URL and STEERWAY_TOKEN. The model and the tool do nothing.
"""

import asyncio
import statistics
import time
import uuid

import steerway
from steerway.types import Reply, TurnInfo

TURNS = 25
STEPS = 20  # of each turn


def reply(step: int) -> Reply:
    if step > STEPS:
        return {"text": "Done."}
    return {"text": "Looking.", "calls": [{"id": f"c{step}", "tool": "search", "input": {"for": 7}, "effect": "read"}]}


def check(turn: TurnInfo | None) -> None:
    if not turn or [call["status"] for call in turn["calls"]] != ["completed"] * STEPS:
        raise RuntimeError(f"the turn did not run its {STEPS} calls: {turn}")


def blocking() -> list[float]:
    """Returns the seconds of CPU, of all threads, that a step took in each turn."""
    costs = []

    def loop(turn: steerway.Turn) -> None:
        began = time.process_time()
        for step in turn:
            step.request(lambda step: reply(step.number))
            step.run(lambda _: "Found.")
            if step.number == STEPS:
                costs.append((time.process_time() - began) / STEPS)

    with steerway.Client() as client:
        for _ in range(TURNS):
            session = client.session(f"bench-{uuid.uuid4().hex}")
            session.configure(agent="external")
            session.send("Go.")
            check(session.run(loop))
            session.delete()
    return costs


async def asynchronous() -> list[float]:
    """Is `blocking` for an `AsyncClient`."""
    costs = []

    async def model(step: steerway.AsyncStep) -> Reply:
        return reply(step.number)

    async def tool(_: steerway.Call) -> str:
        return "Found."

    async def loop(turn: steerway.AsyncTurn) -> None:
        began = time.process_time()
        async for step in turn:
            await step.request(model)
            await step.run(tool)
            if step.number == STEPS:
                costs.append((time.process_time() - began) / STEPS)

    async with steerway.AsyncClient() as client:
        for _ in range(TURNS):
            session = client.session(f"bench-{uuid.uuid4().hex}")
            await session.configure(agent="external")
            await session.send("Go.")
            check(await session.run(loop))
            await session.delete()
    return costs


if __name__ == "__main__":
    for name, costs in [("AsyncClient", asyncio.run(asynchronous())), ("Client", blocking())]:
        low, median, high = (1000 * figure(costs) for figure in (min, statistics.median, max))
        print(f"{name}: {median:.2f} ms a step (the median of {TURNS} turns, from {low:.2f} to {high:.2f})")
