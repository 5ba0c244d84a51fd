"""A hand-written LangGraph graph that opens a ticket, answers, and mails the answer once a person has approved."""

import asyncio
import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.tools import BaseTool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from steerway import AsyncClient, Call, Policy
from steerway.langchain import GraphTurn, graph_loop


class State(MessagesState):
    ticket: str
    output: dict[str, str]


def open_ticket(call: Call) -> str:
    print("Opening a ticket")
    return "T-1"


def send_mail(call: Call) -> str:
    print("Mailing", call.input)
    return "Sent."


def build(model: BaseChatModel, tools: list[BaseTool]) -> Pregel[Any, Any, Any, Any]:
    async def ticket(state: State, runtime: Runtime[GraphTurn]) -> dict[str, Any]:
        opened = await runtime.context.effect("open_ticket", {}, open_ticket)
        return {"ticket": opened.output if opened.status == "completed" else "none"}

    async def agent(state: State, runtime: Runtime[GraphTurn]) -> dict[str, Any]:
        return {"messages": [await runtime.context.ask(model, tools, system=f"The ticket is {state['ticket']}.")]}

    async def run_tools(state: State, runtime: Runtime[GraphTurn]) -> dict[str, Any]:
        return {"messages": await runtime.context.run_tools(tools)}

    async def mail(state: State, runtime: Runtime[GraphTurn]) -> dict[str, Any]:
        text = state["messages"][-1].text
        sent = await runtime.context.effect("send_mail", {"text": text}, send_mail, Policy(approval=True))
        return {"output": {"ticket": state["ticket"], "mail": sent.status}}

    graph = StateGraph(State, context_schema=GraphTurn)
    graph.add_node(ticket).add_node(agent).add_node("tools", run_tools).add_node(mail)
    graph.add_edge(START, "ticket").add_edge("ticket", "agent").add_edge("tools", "agent").add_edge("mail", END)
    graph.add_conditional_edges("agent", tools_condition, {"tools": "tools", END: "mail"})
    return graph.compile()


async def main() -> None:
    loop = graph_loop(build(GenericFakeChatModel(messages=iter(["It ships today."])), []))
    async with AsyncClient() as client:
        session = client.session(uuid.uuid4().hex)
        await session.configure(agent="external")
        await session.send("Where is my order?")
        await session.run(loop)
        question = (await session.info())["questions"][0]
        print("Approving", question["tool"])
        await session.answer(question["id"], approve=True)
        turn = await session.run(loop)
        print(turn and turn["output"])


if __name__ == "__main__":
    asyncio.run(main())
