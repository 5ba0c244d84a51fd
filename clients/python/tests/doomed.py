"""An agent that test_crash.py runs, in its own process and in one that it kills."""

import asyncio
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from scripted import Scripted
from support import TOKEN, print_leases

import steerway
from steerway.langchain import Policy, SteerwayMiddleware


def invoke(url, folder, kind, input, model, hang=False):
    def act(name):
        with Path(folder, "ran").open("a") as ran:
            print(name, file=ran)
        if hang and name == "charge":
            print("charging", flush=True)
            threading.Event().wait()
        return f"{name} done"

    def reserve() -> str:
        """Reserves."""
        return act("reserve")

    def charge() -> str:
        """Charges."""
        return act("charge")

    def ship() -> str:
        """Ships."""
        return act("ship")

    def agent(checkpointer):
        steering = SteerwayMiddleware({"charge": Policy(approval=True)}, client=client)
        return create_agent(model, [reserve, charge, ship], middleware=[steering], checkpointer=checkpointer)

    def saver(of):
        return of.from_conn_string(f"{folder}/checkpoints") if "checkpointer" in kind else nullcontext()

    async def ainvoke():
        async with saver(AsyncSqliteSaver) as checkpointer:
            return await agent(checkpointer).ainvoke(input, config, durability=durability)

    config = {"configurable": {"thread_id": f"crash-{kind}"}}
    durability = "sync" if "checkpointer" in kind else None
    with steerway.Client(url, TOKEN) as client:
        if "async" in kind:
            return asyncio.run(ainvoke())
        with saver(SqliteSaver) as checkpointer:
            return agent(checkpointer).invoke(input, config, durability=durability)


if __name__ == "__main__":
    print_leases()
    invoke(*sys.argv[1:], {"messages": []}, Scripted(), hang=True)
