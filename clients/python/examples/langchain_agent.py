"""A LangChain agent that is corrected while it works, and asks before it deploys. It needs a server, and no key."""

import uuid
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig

from steerway import Client
from steerway.langchain import Policy, SteerwayMiddleware

session = Client().session(f"release-{uuid.uuid4().hex[:8]}")


def run_tests() -> str:
    """Run the test suite."""
    # A person would do this meanwhile, from the console or with `steerway send`.
    session.steer("Wait, use staging.")
    return "All tests pass."


def deploy(target: str) -> str:
    """Ship the build."""
    return f"Deployed to {target}."


class StandIn(BaseChatModel):
    """Takes the place of a real model: it deploys to wherever the user said last."""

    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def bind_tools(self, *_: Any, **__: Any) -> "StandIn":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        last = messages[-1]
        calls = [{"id": "tests", "name": "run_tests", "args": {}}] if len(messages) == 1 else []
        target = "staging" if "staging" in last.text else "production"
        calls.append({"id": target, "name": "deploy", "args": {"target": target}})
        reply = AIMessage(last.text) if isinstance(last, ToolMessage) else AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


steering = SteerwayMiddleware({"run_tests": Policy("read"), "deploy": Policy("irreversible", approval=True)})
agent = create_agent(StandIn(), [run_tests, deploy], middleware=[steering])
config: RunnableConfig = {"configurable": {"thread_id": session.id}}

result = agent.invoke({"messages": [{"role": "user", "content": "Test, then deploy to production."}]}, config)
for question in result["steerway"]["questions"]:
    print("Approving", question["tool"], question["input"])
    session.answer(question["id"], approve=True)

result = agent.invoke({"messages": []}, config)
for call in result["steerway"]["turn"]["calls"]:
    print(f"{call['tool']} ({call['id']}): {call['status']}")
print(result["steerway"]["turn"]["text"])
