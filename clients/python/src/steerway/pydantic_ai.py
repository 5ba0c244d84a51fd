"""Steering for a Pydantic AI agent. It needs the extra `pydantic-ai`."""

import base64
from collections.abc import AsyncIterable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext, exceptions
from pydantic_ai import messages as ai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets.function import FunctionToolsetTool
from pydantic_core import to_jsonable_python

from ._call import Call, Result, ToolAbandonedError, ToolFailedError, failure_text, running_call
from ._driver import Driver
from ._output import sendable
from ._parts import readable_parts
from ._policy import Policy, check_names, checked
from ._step import ContentRefusedError, ContextOverflowError, RetryError
from ._turn import AsyncLoop, AsyncTurn
from .types import Entry, Reply

__all__ = ["agent_loop"]

_RAW = "pydantic_ai"
_OUTPUT = Policy("read")
_CANNOT_WAIT = "The tool cannot wait in this way: it must use current_call()."
_CANNOT_ENQUEUE = "the log keeps what ctx.enqueue() is given only during a tool's call: use session.notify instead"


def agent_loop(
    agent: AbstractAgent[Any, Any],
    tools: Mapping[str, Policy] | None = None,
    *,
    deps: Callable[[AsyncTurn], Any] = lambda _: None,
    **options: Any,
) -> AsyncLoop:
    """Returns a loop for `AsyncClient.serve` or `AsyncSession.run`. The agent's typed output becomes the turn's.

    `tools` has a policy for each tool by name; any other tool is irreversible. `deps` makes a turn's dependencies, and
    `options`, such as `usage_limits`, go to `agent.run`.
    """
    policies = checked(tools)
    for name in ("message_history", "conversation"):
        if options.get(name):
            raise ValueError(f"the log is the conversation: use session.configure(history=...) in place of {name}")
    capabilities = options.pop("capabilities", ())

    async def loop(turn: AsyncTurn) -> None:
        driver = Driver(turn, policies, _classified)
        dependencies = deps(turn)

        async def run() -> Any:
            steering = _Steering(driver, policies)
            prompt = next((entry["text"] for entry in reversed(driver.step.history) if entry["role"] == "user"), "")
            result = await agent.run(
                prompt,
                deps=dependencies,
                capabilities=[steering, *capabilities],
                event_stream_handler=steering.watch,
                **options,
            )
            return to_jsonable_python(result.output)

        await driver.drive(run)

    return loop


class _Steering(AbstractCapability[Any]):
    """The hooks of one run."""

    def __init__(self, driver: Driver, policies: Mapping[str, Policy]) -> None:
        self._driver = driver
        self._policies = policies
        self._need_approval: set[str] = set()
        self._output_tools: set[str] = set()
        self._enqueued: dict[str, list[str]] = {}  # by the key of each running call

    def get_ordering(self) -> CapabilityOrdering:
        # Other capabilities then process the log's history, and the log gets what they make of replies and results.
        return CapabilityOrdering(position="outermost")

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if ctx.pending_messages:
            raise ValueError(_CANNOT_ENQUEUE)
        # The history is the log's, so nothing in the run's own queue would reach the model.
        ctx.pending_messages.append = self._enqueue  # type: ignore[method-assign, union-attr]

    def _enqueue(self, pending: Any) -> None:
        """Keeps what a tool enqueues for the end of its call's result."""
        call = running_call.get()
        if call is None or (texts := self._enqueued.get(call.key)) is None:
            raise ValueError(_CANNOT_ENQUEUE)
        for part in (part for message in pending.messages for part in message.parts):
            content = getattr(part, "content", None)
            has_words = isinstance(part, ai.UserPromptPart) or isinstance(content, str)
            texts += _words(content) if has_words else [f"[{type(part).__name__} left out]"]

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        if external := [tool.name for tool in tool_defs if tool.kind == "external"]:
            raise ValueError(f"the tools {external} are external: give each a function that uses current_call().defer")
        deferred = [tool.name for tool in tool_defs if tool.defer_loading]
        deferred += [id for id, capability in ctx.capabilities.items() if capability.defer_loading]
        if deferred:
            raise ValueError(f"the log cannot keep what the model has loaded: remove defer_loading from {deferred}")
        check_names(self._policies, [tool.name for tool in tool_defs])
        self._need_approval |= {tool.name for tool in tool_defs if tool.kind == "unapproved"}
        return [replace(tool, kind="function") if tool.kind == "unapproved" else tool for tool in tool_defs]

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ai.ModelResponse:
        parameters = request_context.model_request_parameters
        self._output_tools = {tool.name for tool in parameters.output_tools}
        parts = request_context.messages[-1].parts
        step = await self._driver.begin("\n".join(str(p.content) for p in parts if isinstance(p, ai.RetryFeedbackPart)))
        if not (reply := step.reply):
            # `process_history` would be too late: it runs inside other wrappers, and would undo their changes.
            system = [part for part in request_context.messages[0].parts if isinstance(part, ai.SystemPromptPart)]
            ctx.messages[:] = request_context.messages = _messages(system, step.history)
            reply = await self._driver.record(self._reply_of(await handler(request_context)))
        self._driver.refuse_unknown(self._output_tools | {tool.name for tool in parameters.function_tools})
        response = _response(reply)
        if start := self._driver.missing_start():
            if first := next((part for part in response.parts if isinstance(part, ai.TextPart)), None):
                first.content = start + first.content
            else:
                response.parts = [*response.parts, ai.TextPart(start)]
        return response

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if instructions := self._driver.turn.instructions:
            parameters = request_context.model_request_parameters
            parts = [*(parameters.instruction_parts or ()), ai.InstructionPart(instructions, dynamic=True)]
            request_context.model_request_parameters = replace(parameters, instruction_parts=parts)
        return request_context

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        try:
            return await handler(args)
        except exceptions.SkipToolValidation:  # the call goes on, with a hook's arguments
            raise
        except (exceptions.ApprovalRequired, exceptions.CallDeferred):
            self._driver.settle(call.tool_call_id, Result("failed", _CANNOT_WAIT))
            raise exceptions.ToolFailed(_CANNOT_WAIT) from None
        except Exception as error:
            self._driver.settle(call.tool_call_id, Result("failed", str(error)))
            raise

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        async def tool(running: Call) -> str:
            enqueued = self._enqueued[running.key] = []
            try:
                result = await execute()
            except Exception as error:
                if not is_async and _timed_out(error):  # Python cannot end its thread
                    raise ToolAbandonedError(_lines("It timed out, and may still be running.", *enqueued)) from error
                if not enqueued:
                    raise
                raise ToolFailedError(_lines(failure_text(error), *enqueued)) from error
            finally:
                del self._enqueued[running.key]
            if deferral := running._deferral:
                deferral["note"] = sendable(_lines(deferral["note"], *enqueued))
            return _lines(result, *enqueued)

        async def execute() -> str:
            try:
                returned = await handler(args)
            except exceptions.SkipToolExecution as skip:
                returned = skip.result
            except (exceptions.ApprovalRequired, exceptions.CallDeferred):
                raise ToolFailedError(_CANNOT_WAIT) from None
            except (exceptions.ModelRetry, exceptions.ToolFailed) as error:
                raise ToolFailedError(error.message) from None
            except (exceptions.ToolRetryError, exceptions.ToolFailedError) as error:
                raise ToolFailedError(str(error)) from None
            return _result_text(call.tool_name, returned)

        known = ctx.tool_manager.tools if ctx.tool_manager else None
        is_async = _is_async((known or {}).get(call.tool_name))
        return (await self._driver.call(call.tool_call_id, tool, interruptible=is_async)).output

    async def watch(self, _: RunContext[Any], events: AsyncIterable[ai.AgentStreamEvent]) -> None:
        """Streams a reply to watchers, and logs the results of the calls that never reach `wrap_tool_execute`."""
        calls: dict[int, tuple[int, str]] = {}  # the place among the calls and the tool, by the place among the parts

        def emit_input(part: int, arguments: object) -> None:
            index, tool = calls[part]
            default = _OUTPUT if tool in self._output_tools else None
            self._driver.emit_input(index, tool, arguments if isinstance(arguments, str) else "", default)

        async for event in events:
            match event:
                case ai.PartStartEvent(part=ai.TextPart(content=text)):
                    self._driver.emit(text)
                case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                    self._driver.emit(text)
                case ai.PartStartEvent(part=ai.ThinkingPart(content=text)):
                    self._driver.emit(text, "reasoning")
                case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(text))):
                    self._driver.emit(text, "reasoning")
                case ai.PartStartEvent(part=ai.ToolCallPart() as call):
                    calls[event.index] = len(calls), call.tool_name
                    emit_input(event.index, call.args)
                case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta() as delta) if event.index in calls:
                    emit_input(event.index, delta.args_delta)
                case ai.FunctionToolResultEvent(part=part) | ai.OutputToolResultEvent(part=part):
                    status = {"success": "completed", "skipped": "not_started"}.get(part.outcome, "failed")
                    self._driver.settle(part.tool_call_id, Result(status, part.model_response_str(wrap_if_error=False)))
                case ai.ModelResponseRejectedEvent(response=response):
                    self._report_usage(response)

    def _report_usage(self, response: ai.ModelResponse) -> None:
        usage = response.usage
        # Adding earlier attempts would have the server, which takes `input` for the history's size, compact too soon.
        left_out = any(attempt.usage for attempt in response.failed_attempts or ())
        self._driver.step.report_usage(
            {
                "input": usage.input_tokens,
                "output": usage.output_tokens,
                "cached": usage.cache_read_tokens,
                "incomplete": left_out or not usage.has_values(),
            }
        )

    def _reply_of(self, response: ai.ModelResponse) -> Reply:
        self._report_usage(response)
        if response.finish_reason == "content_filter":
            raise ContentRefusedError("the model declined, or its host's content filter ended the reply")
        if response.finish_reason == "error":
            raise RetryError("the model's reply is not whole")
        # The result of an output tool is known last, so no other call may wait behind one.
        parts = sorted(
            response.parts, key=lambda p: isinstance(p, ai.ToolCallPart) and p.tool_name in self._output_tools
        )
        response = replace(response, parts=parts)
        reply: Reply = {"text": response.text or "", "reasoning": response.thinking or "", "calls": []}
        for part in response.tool_calls:
            default = _OUTPUT if part.tool_name in self._output_tools else None
            call = self._driver.declare(part.tool_call_id, part.tool_name, part.args, default)
            call["approval"] |= part.tool_name in self._need_approval
            reply["calls"].append(call)
        reply["raw"] = {_RAW: ai.ModelMessagesTypeAdapter.dump_python([response], mode="json")}
        if response.finish_reason == "length":
            reply["cut"] = "max_tokens"
        return reply


def _result_text(tool: str, returned: object) -> str:
    """Returns the words of all that a tool has for the model, and a note in place of each file."""
    whole = returned if isinstance(returned, ai.ToolReturn) else ai.ToolReturn[Any](returned)
    part = ai.ToolReturnPart(tool, whole.return_value)
    try:
        texts = [part.model_response_str()]
    except ValueError:  # it is not JSON, but a model that heard of a failure would repeat the call's effect
        texts = [str(whole.return_value)]
    return _lines(*texts, *_words(part.files), *_words(whole.content))


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _words(content: str | Sequence[ai.UserContent] | None) -> list[str]:
    texts = []
    for item in [content] if isinstance(content, str) else content or ():
        if isinstance(item, str | ai.TextContent):
            texts.append(item if isinstance(item, str) else item.content)
        elif not isinstance(item, ai.CachePoint):
            texts.append("[file left out]")
    return texts


def _timed_out(error: BaseException | None) -> bool:
    """Says whether an error comes from a tool's `timeout`, for which the framework has no class."""
    while error:
        if isinstance(error, exceptions.ModelRetry) and isinstance(error.__context__, TimeoutError):
            return error.message.startswith("Timed out after")
        error = error.__context__
    return False


def _is_async(tool: object) -> bool:
    """Says whether a tool is known to be a coroutine function, behind any toolsets that combine or wrap it."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    return isinstance(tool, FunctionToolsetTool) and tool.is_async


def _response(reply: Reply | Entry) -> ai.ModelResponse:
    """Restores a reply, with the call ids that the log has."""
    raw, calls = reply.get("raw"), reply.get("calls") or []
    if isinstance(raw, dict) and _RAW in raw:
        response = ai.ModelMessagesTypeAdapter.validate_python(raw[_RAW])[0]
        if isinstance(response, ai.ModelResponse) and len(response.tool_calls) == len(calls):
            for part, call in zip(response.tool_calls, calls, strict=True):
                part.tool_call_id = call["id"]
            return response
    text = [ai.TextPart(reply["text"])] if reply.get("text") else []
    return ai.ModelResponse([*text, *(ai.ToolCallPart(c["tool"], c.get("input") or {}, c["id"]) for c in calls)])


def _messages(system: Sequence[ai.SystemPromptPart], history: Sequence[Entry]) -> list[ai.ModelMessage]:
    messages: list[ai.ModelMessage] = []
    parts: list[ai.ModelRequestPart] = [*system]
    for entry in history:
        if entry["role"] == "assistant":
            messages += [*([ai.ModelRequest(parts)] if parts else []), _response(entry)]
            parts = []
        elif entry["role"] == "tool":
            parts.append(result := ai.ToolReturnPart(entry["tool"], entry["text"], entry["call"]))
            result.outcome = "success" if entry["status"] in ("completed", "running", "deferred") else "failed"
        else:
            content = [
                part.get("text", "")
                if part["type"] == "text"
                else ai.BinaryContent(base64.b64decode(part["data"]), media_type=part["media_type"])
                for part in readable_parts(entry)
            ]
            parts.append(ai.UserPromptPart(content or entry["text"]))
    return [*messages, ai.ModelRequest(parts)]


def _classified(error: Exception) -> Exception:
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        return ContextOverflowError(str(error))
    if isinstance(error, exceptions.ContentFilterError):
        return ContentRefusedError(str(error))
    passing = (
        exceptions.ModelRateLimitError,
        exceptions.ModelUnavailableError,
        exceptions.ModelServerError,
        exceptions.ModelConnectionError,
    )
    return RetryError(str(error)) if isinstance(error, passing) else error
