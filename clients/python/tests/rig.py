"""A LangChain agent under the middleware, with a scripted model."""

import asyncio

from langchain.agents import create_agent
from langchain.tools import tool
from scripted import Scripted
from support import PATIENCE, Hold, in_thread

from steerway.langchain import Policy, SteerwayMiddleware


class Rig:
    """An agent whose tools note their runs, and wait wherever the test has put a hold."""

    def __init__(self, client, session, is_async=False, checkpointer=None):
        self.client, self.session, self.is_async, self.checkpointer = client, session, is_async, checkpointer
        self.config = {"configurable": {"thread_id": session.id}}
        self.ran, self.holds = [], {}

    def build(self, *replies, tools=(), policies=(), after=(), deploy=None, **options):
        def noting(name):
            @tool(name, description=name)
            def run(what: str = "") -> str:
                self.ran.append(name + what)
                self.holds.get(name + what, lambda: None)()
                return f"{name} done"

            return run

        self.model = Scripted(*replies)
        policies = {"look": Policy("read"), "deploy": deploy or Policy()} | dict(policies)
        self.steering = SteerwayMiddleware(policies, client=self.client)
        self.agent = create_agent(
            self.model,
            [noting("look"), noting("deploy"), *tools],
            middleware=[self.steering, *after],
            checkpointer=self.checkpointer,
            **options,
        )

    def hold(self, name):
        return self.holds.setdefault(name, Hold())

    def start(self, *messages, **config):
        input = {"messages": list(messages)}
        if self.is_async:
            return in_thread(asyncio.run, self.agent.ainvoke(input, self.config | config))
        return in_thread(self.agent.invoke, input, self.config | config)

    def invoke(self, *messages, **config):
        return self.start(*messages, **config).result(PATIENCE)

    def stream(self, text, mode):
        async def collect():
            return [item async for item in self.agent.astream({"messages": [text]}, self.config, stream_mode=mode)]

        if self.is_async:
            return asyncio.run(collect())
        return list(self.agent.stream({"messages": [text]}, self.config, stream_mode=mode))
