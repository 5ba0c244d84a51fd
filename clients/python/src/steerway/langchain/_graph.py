"""Runs a hand-written `StateGraph` as a turn's loop."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from pydantic_core import to_jsonable_python

from .._broken import start_of
from .._call import Call, Cancelled, Result, ToolFailedError
from .._driver import Driver, has_content
from .._policy import Policy, check_names, checked, declare
from .._threads import in_thread
from .._turn import AsyncLoop, AsyncTurn
from ..types import Entry, ToolCall
from ._call_chunks import CallChunks
from ._continued import put_ahead
from ._endings import classified
from ._messages import assistant_message, merge, reply_of, result_text, tool_message
from ._middleware import is_async
from ._tokens import Tokens


def graph_loop(
    graph: Pregel[Any, Any, Any, Any],
    tools: Mapping[str, Policy] | None = None,
    *,
    config: RunnableConfig | None = None,
) -> AsyncLoop:
    """Returns a loop for `AsyncClient.serve` or `AsyncSession.run`. `tools` has a policy for each tool by name.

    The graph gets the conversation as `messages`, and a `GraphTurn` as its context. Any `output` in its state
    becomes the turn's. After an approval, a crash or a late steer it starts again from its first node.
    """
    policies = checked(tools)
    if detachable := [name for name, policy in policies.items() if policy.detachable]:
        raise ValueError(f"a graph's later nodes cannot wait for a detached call: remove detachable from {detachable}")
    if graph.checkpointer:
        raise ValueError("the log is the conversation, and the graph starts afresh: compile it without a checkpointer")
    for part in [graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True))]:
        for name, node in getattr(part, "nodes", {}).items():
            if isinstance(node.bound, ToolNode):
                raise ValueError(f"the ToolNode {name!r} would run outside the gate: use runtime.context.run_tools")

    async def loop(turn: AsyncTurn) -> None:
        driver = Driver(turn, policies, classified)

        async def run() -> Any:
            context, history = GraphTurn(turn, driver, policies), driver.step.history
            # `ask` gives an earlier answer again. It must then be the last message, and not a notice that followed it.
            if answer := context._earlier_answer():
                history = history[: history.index(answer)]
            state = await graph.ainvoke({"messages": merge(history, [])}, config, context=context)
            if state.get("__interrupt__"):
                raise RuntimeError("a graph under Steerway cannot use interrupt(): use an approval, or Call.ask")
            return to_jsonable_python(state.get("output"))

        await driver.drive(run)

    return loop


@dataclass
class GraphTurn:
    """A node's way to the model, the tools and the outside world: `runtime.context`. Use it from one node at a time."""

    turn: AsyncTurn
    _driver: Driver
    _policies: Mapping[str, Policy]
    # The step of the reply that `ask` last returned, or 0 before the first.
    _reply_step: int = 0
    # The input of each effect that this run of the graph has come to, by its name in the log.
    _inputs: dict[str, dict[str, Any]] = field(default_factory=dict)

    async def ask(self, model: BaseChatModel, tools: Sequence[BaseTool] = (), *, system: str = "") -> AIMessage:
        """Returns the model's reply to the conversation as the log has it, with any steers."""
        check_names(self._policies, [tool.name for tool in tools])
        if not self._reply_step and (answer := self._earlier_answer()):
            self._reply_step = answer["step"]
            return self._whole(assistant_message(answer["id"], answer))
        await self._driver.discard_request()  # a node's retry policy, or its own fallback, may ask again
        step = await self._driver.begin()
        if step.reply is None:
            instructions = f"{system}\n\n{self.turn.instructions}".strip()
            messages = [*([SystemMessage(instructions)] if instructions else []), *merge(step.history, [])]
            tokens = Tokens(step, CallChunks(step, self._policies, None))
            try:
                whole = await (model.bind_tools(tools) if tools else model).ainvoke(messages, tokens.config())
            except Cancelled:  # a stop or a steer has cut the request
                await self._driver.restart()
            reply = reply_of([whole], self._policies)
            if tokens.check(whole, model):
                reply["cut"] = "max_tokens"
            elif not reply.get("calls"):
                # Otherwise this reply would complete the turn after a crash, with the graph's later nodes not run.
                await step.continue_turn()
            await self._driver.record(reply, hold=False)
        self._reply_step = step.number
        return self._whole(assistant_message(None, step.reply or {}))

    async def run_tools(self, tools: Sequence[BaseTool]) -> list[ToolMessage]:
        """Runs the calls of the latest reply through the gate, in place of a `ToolNode`."""
        by_name = {tool.name: tool for tool in tools}

        async def invoke(call: Call) -> str:
            if call.tool not in by_name:
                raise ToolFailedError(f"There is no tool named {call.tool!r}.")
            message = await by_name[call.tool].ainvoke({"type": "tool_call", "id": call.id, "args": call.input})
            if not isinstance(message, ToolMessage):
                raise ToolFailedError("The tool ran, but returned a Command, which is not supported.")
            if message.status == "error":
                raise ToolFailedError(result_text(message))
            return result_text(message)

        async def run(call: ToolCall) -> Result:
            return await self._driver.call(call["id"], invoke, interruptible=is_async(by_name.get(call["tool"])))

        self._driver.refuse_unknown(by_name)
        calls = self._driver.step.calls
        results = await asyncio.gather(*map(run, calls))
        await self._restart_if(any(result.status == "pending" for result in results))
        return [tool_message(call["id"], call["tool"], result) for call, result in zip(calls, results, strict=True)]

    async def effect(
        self,
        name: str,
        input: dict[str, Any],
        run: Callable[[Call], Awaitable[str] | str],
        policy: Policy | None = None,
    ) -> Result:
        """Calls `run` at most once in the turn under this name, through the gate and any approval.

        When the graph comes here again, it gets the first result. Check its `status`: it may be `denied`, `failed`, or
        after a crash `unknown`. This does not return while an approval is open, or if a steer must be read first.
        A `read` that follows `ask` runs once for each reply, since a steer may have changed what it is about.
        """

        async def tool(call: Call) -> str:
            output = run(call) if interruptible else await in_thread(run, call)
            return await output if inspect.isawaitable(output) else output

        interruptible = inspect.iscoroutinefunction(run)
        policy = policy or Policy()
        id = f"{name}@{self._reply_step}" if policy.effect == "read" and self._reply_step else name
        if self._inputs.setdefault(id, deepcopy(input)) != input:
            raise ValueError(f"the effect {name!r} has already been given another input: give each effect its own name")
        call = declare(policy, id, name, input)
        result = await self.turn._run_effect(call, tool, interruptible=interruptible)
        await self._restart_if(result.status in ("pending", "skipped", "not_started"))
        return result

    def _whole(self, message: AIMessage) -> AIMessage:
        """Puts the text of the broken replies that this one continues ahead of its own, as the turn's text does."""
        start = start_of(str(message.text), self._driver.step.history, self.turn.number, self._reply_step)
        put_ahead(start, message)
        return message

    async def _restart_if(self, condition: bool) -> None:
        if condition or self.turn._lease.stop or self.turn._lease.over:
            await self._driver.restart()

    def _earlier_answer(self) -> Entry | None:
        """Returns the reply with which an earlier run left the model's node, if the model has nothing new to read."""
        step = self._driver.step
        if has_content(step.reply or {}):
            return None
        for entry in reversed(step.history):
            if entry["role"] != "notice" or entry.keys() & {"message", "result", "call"}:
                is_answer = entry["role"] == "assistant" and not entry.get("calls") and not entry.get("cut")
                return entry if is_answer and entry["turn"] == self.turn.number else None
        return None
