"""The same agent under each adapter, with the real framework and a scripted model.

As a program, this is the worker that test_adapters.py kills.
"""

import asyncio
import json
import sys
import threading

from support import PATIENCE, TOKEN, Hold, in_thread, print_leases

from steerway import AsyncClient, Client, Policy

POLICIES = {"look": Policy("read"), "deploy": Policy(), "pay": Policy(approval=True)}


def call(name, id=None, **args):
    return {"name": name, "id": id or name, "args": json.dumps(args)}


class Adapter:
    """Each reply is a list of texts, calls, holds and exceptions. Each `start` builds the agent anew, as a new process
    would. `requests` has the words of each request, without the notice before a steer, and `ran` the tools that ran.
    """

    def __init__(self, url, session, *replies):
        self.url, self.session, self.replies = url, session, list(replies)
        self.requests, self.ran, self.holds = [], [], {}
        self.bodies = []  # of the requests that a model makes over HTTP
        self.tools = [self.tool(name) for name in POLICIES]

    def hold(self, name):
        return self.holds.setdefault(name, Hold())

    def tool(self, name, note=None):
        async def run(times: int = 1) -> str:
            self.ran.append(note or name)
            if name in self.holds:
                await wait(self.holds[name])
            return f"{name} done"

        run.__name__ = run.__doc__ = name
        return run

    async def play(self, words):
        self.requests.append([text for text in words if not text.startswith("[The user sent")])
        for piece in self.replies.pop(0):
            if isinstance(piece, Exception):
                raise piece
            if isinstance(piece, Hold):
                await wait(piece)
            else:
                yield piece

    def start(self, loop=None):
        async def run():
            async with AsyncClient(self.url, TOKEN) as client:
                return await client.session(self.session).run(loop or self.loop())

        return in_thread(asyncio.run, run())

    def run(self, loop=None):
        return self.start(loop).result(PATIENCE)


async def wait(hold):
    hold.arrive()
    while not hold.released:  # noqa: ASYNC110 (another thread releases it)
        await asyncio.sleep(0.005)


# Each adapter imports its framework when it is used, since the worker that is killed needs only one.


class LangGraph(Adapter):
    def model(self):
        from langchain_core.messages import AIMessageChunk
        from langchain_core.outputs import ChatGenerationChunk
        from scripted import Scripted

        adapter = self

        class Model(Scripted):
            async def _astream(self, messages, *_, **__):
                index = 0
                async for piece in adapter.play([message.text for message in messages if message.text]):
                    index += 1
                    if isinstance(piece, AIMessageChunk):
                        yield ChatGenerationChunk(message=piece)
                        continue
                    calls = [] if isinstance(piece, str) else [{**piece, "index": index}]
                    yield ChatGenerationChunk(message=AIMessageChunk("" if calls else piece, tool_call_chunks=calls))

        return Model()

    def loop(self):
        from langchain_core.tools import tool
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import tools_condition

        from steerway.langchain import graph_loop

        model, own = self.model(), [tool(function) for function in self.tools]

        async def agent(state, runtime):
            return {"messages": [await runtime.context.ask(model, own)]}

        async def tools(state, runtime):
            return {"messages": await runtime.context.run_tools(own)}

        graph = StateGraph(MessagesState).add_node(agent).add_node(tools)
        graph.add_edge(START, "agent").add_edge("tools", "agent").add_conditional_edges("agent", tools_condition)
        return graph_loop(graph.compile(), POLICIES)


class LangChain(LangGraph):
    def start(self):
        from langchain.agents import create_agent

        from steerway.langchain import SteerwayMiddleware

        def run():
            with Client(self.url, TOKEN) as client:
                agent = create_agent(self.model(), self.tools, middleware=[SteerwayMiddleware(POLICIES, client=client)])
                invocation = agent.ainvoke({"messages": []}, {"configurable": {"thread_id": self.session}})
                return asyncio.run(invocation)["steerway"]["turn"]

        return in_thread(run)

    def run(self):
        return self.start().result(PATIENCE)


class PydanticAI(Adapter):
    def agent(self, **options):
        from pydantic_ai import Agent
        from pydantic_ai.models.function import DeltaToolCall, FunctionModel

        async def stream(messages, info):
            contents = [getattr(part, "content", None) for message in messages for part in message.parts]
            words = ["".join(content) for content in [info.instructions, *contents] if content]
            index = 0
            async for piece in self.play(words):
                index += 1
                is_text = isinstance(piece, str)
                yield (
                    piece if is_text else {index: DeltaToolCall(piece["name"], piece["args"], tool_call_id=piece["id"])}
                )

        return Agent(FunctionModel(stream_function=stream), **{"tools": self.tools, **options})

    def loop(self, **options):
        from steerway.pydantic_ai import agent_loop

        return agent_loop(self.agent(**options), POLICIES)


class OpenAIAgents(Adapter):
    """The SDK's own Chat Completions model reads the script from a transport, as it would from a host."""

    def agent(self, name="agent", **options):
        import httpx2
        from agents import Agent, OpenAIChatCompletionsModel, function_tool, set_tracing_disabled
        from openai import AsyncOpenAI

        def event(delta, finish=None):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            chunk = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
            return f"data: {json.dumps(chunk)}\n\n".encode()

        async def stream(messages):
            contents = [message["content"] for message in messages if message.get("content")]
            index = 0
            async for piece in self.play([c if isinstance(c, str) else c[0]["text"] for c in contents]):
                if isinstance(piece, str):
                    yield event({"content": piece})
                else:
                    function = {"name": piece["name"], "arguments": piece["args"]}
                    yield event({"tool_calls": [{"index": index, "id": piece["id"], "function": function}]})
                    index += 1
            yield event({}, "tool_calls" if index else "stop")

        def respond(request):
            self.bodies.append(json.loads(request.content))
            body = stream(self.bodies[-1]["messages"])
            return httpx2.Response(200, headers={"Content-Type": "text/event-stream"}, content=body)

        set_tracing_disabled(True)
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
        model = OpenAIChatCompletionsModel("m", AsyncOpenAI(api_key="none", base_url=self.url, http_client=http))
        return Agent(name, model=model, **{"tools": [function_tool(tool) for tool in self.tools], **options})

    def loop(self, **options):
        from steerway.openai_agents import agent_loop

        return agent_loop(self.agent(**options), POLICIES)


ADAPTERS = {adapter.__name__: adapter for adapter in (LangChain, LangGraph, OpenAIAgents, PydanticAI)}

if __name__ == "__main__":
    name, url, session = sys.argv[1:]
    print_leases()
    doomed = ADAPTERS[name](url, session, [call("look"), call("deploy"), call("deploy", "again")])
    deploying = doomed.hold("deploy")
    doomed.start()
    deploying.reached()
    print(*doomed.ran, flush=True)
    threading.Event().wait()
