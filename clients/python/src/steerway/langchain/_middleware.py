"""The hooks. Each pair of a blocking and an asynchronous hook shares one coroutine on the background loop."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, cast

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from .._blocking import Client
from .._call import Call, ToolFailedError, running_call
from .._policy import Policy, check_names, checked
from .._step import AsyncStep
from .._threads import block, briefly, in_background, in_thread, on_loop
from .._turn import AsyncTurn
from ..types import Reply
from ._as_logged import Altered, allow_only
from ._call_chunks import CallChunks
from ._continued import Continued
from ._endings import classified
from ._failures import on_failure
from ._late import Overtaken, refuse_if_late
from ._messages import assistant_message, reply_of, result_id, result_text, tool_message
from ._once import Repeated, allow_one_run
from ._run import Run
from ._runs import Runs
from ._state import State
from ._tokens import Tokens

T = TypeVar("T")
Agent = Pregel[Any, Any, Any, Any]
Update = dict[str, Any]
ToolResult = ToolMessage | Command[Any]

_NO_REPLY = "steerway:no-reply"
"""The id of an empty message that stands in for a missing reply until the next boundary. Without it, other middleware's
`after_model` would take the previous reply for a new one, and count or answer its calls again."""


class SteerwayMiddleware(AgentMiddleware[State, Any, Any]):
    """Runs an agent's turns through Steerway. Put it first in `middleware`.

    An invocation's `thread_id` is the session, and its new user message is sent there. `tools` has a policy for each
    tool by name; any other tool is irreversible. `agent` is the server's agent, which has `loop: external`.
    """

    state_schema = State

    def __init__(
        self, tools: Mapping[str, Policy] | None = None, *, agent: str = "external", client: Client | None = None
    ) -> None:
        self._policies = checked(tools)
        self._agent = agent
        self.client = client or Client()
        self._runs = Runs()

    def serve(
        self, agent: Agent, config: RunnableConfig | None = None, *, context: Any = None, concurrency: int = 8
    ) -> None:
        """Invokes `agent` for the turns that people start or continue elsewhere, until Ctrl-C or `client.close()`."""

        def invoke(config: RunnableConfig) -> Awaitable[object]:
            return in_thread(lambda: agent.invoke({"messages": []}, config, context=context))

        block(self._serve(invoke, config or {}, concurrency))

    async def aserve(
        self, agent: Agent, config: RunnableConfig | None = None, *, context: Any = None, concurrency: int = 8
    ) -> None:
        """Is `serve` with `ainvoke`. Cancel it to end it."""
        invoke = _on_this_loop(lambda config: agent.ainvoke({"messages": []}, config, context=context))
        await in_background(self._serve(invoke, config or {}, concurrency))

    def before_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        configurable = get_config().get("configurable", {})
        thread = configurable.get("thread_id")
        session = uuid.uuid4().hex if thread is None else str(thread)
        if (call := running_call.get()) and call.session == session:
            raise ValueError(
                f"an agent inside a tool of session {session!r} would wait for itself: give it a thread_id"
            )
        served = configurable.get("__steerway_run", "")
        key = served if served.startswith(f"{session}/") else f"{session}/{uuid.uuid4().hex}"
        return {"steerway_run": key, "steerway": None}

    async def abefore_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        return self.before_agent(state, runtime)

    @hook_config(can_jump_to=["end", "tools"])
    def before_model(self, state: State, runtime: Runtime[Any]) -> Update:
        return block(self._boundary(state, ending=False))

    @hook_config(can_jump_to=["end", "tools"])
    async def abefore_model(self, state: State, runtime: Runtime[Any]) -> Update:
        return await in_background(self._boundary(state, ending=False))

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        return block(self._boundary(state, ending=True))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        return await in_background(self._boundary(state, ending=True))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        return block(self._model_call(request, lambda request: in_thread(handler, request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        return await in_background(self._model_call(request, _on_this_loop(handler)))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]) -> ToolResult:
        return block(self._tool_call(request, lambda request: in_thread(handler, request), interruptible=False))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        # Cancelling a blocking tool would leave its thread running, and the log would say that it had stopped.
        return await in_background(
            self._tool_call(request, _on_this_loop(handler), interruptible=is_async(request.tool))
        )

    async def _serve(
        self, invoke: Callable[[RunnableConfig], Awaitable[object]], config: RunnableConfig, concurrency: int
    ) -> None:
        client = self.client._twin

        async def loop(turn: AsyncTurn) -> None:
            if self._runs.offer(turn):
                await turn._lease.closed.wait()
                return
            key = f"{turn.session}/served-{uuid.uuid4().hex}"
            self._runs.add(key, Run(client.session(turn.session), self._agent, served=turn))
            try:
                thread = {**config.get("configurable", {}), "thread_id": turn.session, "__steerway_run": key}
                await invoke({**config, "configurable": thread})
            finally:
                self._runs.remove(key)

        await client.serve(loop, agents=self._agent, concurrency=concurrency)

    async def _boundary(self, state: State, *, ending: bool) -> Update:
        key = state.get("steerway_run")
        end: Update = {} if ending else {"jump_to": "end"}
        if not key or (key not in self._runs and get_config().get("configurable", {}).get("__steerway_run") == key):
            return end
        if key not in self._runs:
            self._runs.add(key, Run(self.client._twin.session(key.rpartition("/")[0]), self._agent))
        async with self._runs.hook(key) as run:
            messages = [message for message in state["messages"] if message.id != _NO_REPLY]
            run.parked = run.parked or state.get("steerway_parked")
            update = await run.boundary(messages, ending=ending)
            if run.step and not ending:
                update |= run.resume(run.step)
            if run.parked is not state.get("steerway_parked"):
                update["steerway_parked"] = run.parked
            if len(messages) < len(state["messages"]) and not isinstance(update.get("messages"), Overwrite):
                update["messages"] = [RemoveMessage(_NO_REPLY), *update.get("messages", ())]
            if run.step:
                on_failure(lambda error: briefly(self._runs.fail(key, error)))
                return {**update, "jump_to": "model"} if ending else update
            self._runs.remove(key)
            return {**update, **end, "steerway_run": None}

    async def _model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        key = cast(State, request.state).get("steerway_run") or ""
        to_boundary: Command[Any] = Command(update={"jump_to": "model"})
        no_reply = AIMessage("", id=_NO_REPLY)
        if key not in self._runs:  # resumed from a checkpoint, which may be behind the log
            return ExtendedModelResponse(ModelResponse([no_reply]), to_boundary)
        async with self._runs.hook(key) as run:
            if not (run.turn and run.step):
                return ExtendedModelResponse(ModelResponse([no_reply]), to_boundary)
            check_names(self._policies, [tool.name for tool in request.tools if isinstance(tool, BaseTool)])
            request = _with_instructions(request, run.turn.instructions)
            step, response = run.step, ModelResponse[Any]([])
            tokens = Tokens(step, CallChunks(step, self._policies, request.response_format))
            continued = Continued(step, run.turn.number, is_typed=request.response_format is not None)

            async def model(_: AsyncStep) -> Reply:
                nonlocal response
                tokens.listen(continued)
                try:
                    response = await handler(request)
                    reply = reply_of(continued.as_written(response.result), self._policies)
                    message = next(message for message in response.result if isinstance(message, AIMessage))
                    if tokens.check(message, request.model):
                        reply["cut"] = "max_tokens"
                except Exception as error:
                    run.model_error = error
                    if (translated := classified(error)) is error:
                        raise
                    raise translated from error
                run.model_error = None
                return reply

            await step.request(model)
            reply = step.reply or {}
            whole = next((message for message in response.result if isinstance(message, AIMessage)), None)
            message = assistant_message((whole and whole.id) or tokens.message_id or uuid.uuid4().hex, reply)
            run.reply_id = message.id
            logged = "raw" in reply and not reply.get("cut")
            # History leaves out a reply that has only reasoning, and hosts refuse a message with nothing else.
            only_reasoning = reply.get("reasoning") and not (message.text.strip() or message.tool_calls)
            kept = (logged or message.content or message.tool_calls) and not only_reasoning
            if not message.tool_calls and reply.get("cut") in (None, "max_tokens"):
                continued.join(message)  # the next boundary puts the log's piece back, for the model
            result: list[BaseMessage] = [message if kept else no_reply]
            if logged and whole:
                result += _own_results(response, reply)
            structured = response.structured_response if logged else None
            return ExtendedModelResponse(ModelResponse(result, structured), None if step.calls else to_boundary)

    async def _tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolResult]],
        *,
        interruptible: bool,
    ) -> ToolResult:
        key = request.state.get("steerway_run")
        no_result: Command[Any] = Command(update={})
        if key not in self._runs:  # resumed from a checkpoint, which may be behind the log
            return no_result
        async with self._runs.hook(key) as run:
            step = run.step
            call = next((call for call in step.calls if call["id"] == request.tool_call["id"]), None) if step else None
            if not (step and call):
                return no_result
            returned: ToolResult | None = None

            async def tool(_: Call) -> str:
                nonlocal returned
                if call.get("effect") not in ("read", "idempotent"):
                    allow_one_run(request.runtime.config)
                if call.get("effect") != "read":
                    refuse_if_late(request.runtime.config, step._runner(call))
                allow_only(request, call)
                try:
                    returned = await handler(request)
                except Altered as altered:
                    raise ToolFailedError(str(altered)) from None
                except Overtaken:
                    raise ToolFailedError("The call failed, and was not tried again because of a steer.") from None
                except Repeated as repeated:
                    if isinstance(repeated.first, BaseException):
                        raise repeated.first from None
                    returned = repeated.first
                except GraphBubbleUp as error:
                    raise RuntimeError(
                        "a tool under Steerway cannot use interrupt(); use current_call().ask"
                    ) from error
                message = _message_in(returned, call["id"])
                if message and message.status == "error":
                    raise ToolFailedError(result_text(message))
                return result_text(message) if message else ""

            await run.clear_way(step, call, request.state["messages"])
            detachable = self._policies.get(call["tool"], Policy()).detachable
            result = await step._run(call, tool, interruptible=interruptible, detachable=detachable)
            if result is None:
                run.park(step, request.state["messages"])
                return no_result
            original = _message_in(returned, call["id"])
            ran_to_its_end = result.status in ("completed", "failed", "deferred")
            if returned is None or isinstance(returned, ToolMessage) or not ran_to_its_end:
                return tool_message(call["id"], call["tool"], result, original)
            if original:
                original.id = result_id(call["id"])
            return returned


def _on_this_loop(handler: Callable[[Any], Awaitable[T]]) -> Callable[[Any], Awaitable[T]]:
    loop = asyncio.get_running_loop()

    async def call(argument: Any) -> T:
        return await handler(argument)

    return lambda argument: on_loop(loop, call(argument))


def is_async(tool: BaseTool | None) -> bool:
    if isinstance(tool, StructuredTool | Tool):
        return tool.coroutine is not None
    return tool is not None and type(tool)._arun is not BaseTool._arun


def _with_instructions(request: ModelRequest[Any], instructions: str) -> ModelRequest[Any]:
    if not instructions:
        return request
    own = request.system_message.content if request.system_message else ""
    if isinstance(own, str):
        return request.override(system_message=SystemMessage(f"{own}\n\n{instructions}".strip()))
    return request.override(system_message=SystemMessage([*own, {"type": "text", "text": instructions}]))


def _own_results(response: ModelResponse[Any], reply: Reply) -> list[ToolMessage]:
    """Returns the results that the framework gave to calls for structured output, under the log's ids."""
    ids = {old: call["id"] for old, call in zip(reply["raw"]["calls"], reply["calls"], strict=True)}
    return [
        message.model_copy(update={"tool_call_id": id, "id": result_id(id)})
        for message in response.result
        if isinstance(message, ToolMessage) and (id := ids.get(message.tool_call_id))
    ]


def _message_in(returned: object, call: str) -> ToolMessage | None:
    if isinstance(returned, Command) and isinstance(returned.update, dict):
        return _message_in(returned.update.get("messages"), call)
    if isinstance(returned, list):
        return next(filter(None, (_message_in(item, call) for item in returned)), None)
    return returned if isinstance(returned, ToolMessage) and returned.tool_call_id == call else None
