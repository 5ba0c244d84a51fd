"""The model that the SDK sees: it streams the real one to watchers, and answers with what the log has."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import openai
from agents import FunctionTool, Model, ModelRefusalError, ModelResponse, RunContextWrapper, Usage
from agents.util._approvals import evaluate_function_tool_approval
from openai.types.responses import Response

from .._driver import Driver
from .._policy import Policy
from .._step import ContentRefusedError, ContextOverflowError, RetryError
from ..types import Reply, ToolCall
from ._items import RAW, is_call, response_of


@dataclass
class LoggedModel(Model):
    """Stands in for one agent's model in one run."""

    driver: Driver
    model: Callable[[], Model]
    handoffs: dict[str, Policy]
    """The default policy of each handoff, by its tool's name."""
    is_guarded: bool
    """Whether an output guardrail must see the agent's words before anyone else does."""
    resets_tool_choice: bool
    """Whether a forced `tool_choice` has had its call in an earlier run. Forcing it again would repeat that call."""
    tools: dict[str, FunctionTool] = field(default_factory=dict)
    """The agent's own tools for the coming request, which still have their `needs_approval`."""
    context: RunContextWrapper[Any] = field(init=False)

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        reply, usage = self.driver.step.reply, Usage()
        if reply is None:
            if self.resets_tool_choice:
                kwargs["model_settings"] = replace(kwargs["model_settings"], tool_choice=None)
            kwargs["tools"] = [  # the gated copies have no output schema
                self.tools.get(tool.qualified_name, tool) if isinstance(tool, FunctionTool) else tool
                for tool in kwargs["tools"]
            ]
            response = await self._stream(*args, **kwargs)
            if used := response.usage:
                usage = Usage(
                    requests=1,
                    input_tokens=used.input_tokens,
                    input_tokens_details=used.input_tokens_details,
                    output_tokens=used.output_tokens,
                    output_tokens_details=used.output_tokens_details,
                    total_tokens=used.total_tokens,
                )
                cached = usage.input_tokens_details.cached_tokens
                self.driver.step.report_usage(
                    {"input": used.input_tokens, "output": used.output_tokens, "cached": cached}
                )
            reply = await self.driver.record(await self._reply_of(response))
        self.driver.refuse_unknown(self.tools.keys() | {enabled.tool_name for enabled in kwargs["handoffs"]})
        return response_of(reply, usage, self.driver.missing_start())

    def stream_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("the adapter uses Runner.run, and streams to the session's watchers")

    async def _stream(self, *args: Any, **kwargs: Any) -> Response:
        response = None
        calls: dict[int, tuple[int, str]] = {}  # the place among the calls and the tool, by the place among the items
        async for event in self.model().stream_response(*args, **kwargs):
            if event.type == "response.incomplete":
                return event.response  # the stream would go on to raise, and lose the text
            if event.type == "response.completed":
                response = event.response
            elif event.type == "response.output_item.added" and event.item.type == "function_call":
                tool = _tool_of(event.item.model_dump())
                calls[event.output_index] = len(calls), tool
                self.driver.emit_input(*calls[event.output_index], "", self.handoffs.get(tool))
            elif event.type == "response.function_call_arguments.delta" and event.output_index in calls:
                self.driver.emit_input(*calls[event.output_index], event.delta)
            elif event.type == "response.output_text.delta" and not self.is_guarded:
                self.driver.emit(event.delta)
            elif event.type == "response.reasoning_summary_text.delta" and not self.is_guarded:
                self.driver.emit(event.delta, "reasoning")
        if response is None:
            raise RetryError("the model's stream ended before its reply did")
        return response

    async def _reply_of(self, response: Response) -> Reply:
        items = [item.model_dump(mode="json", by_alias=True, exclude_unset=True) for item in response.output]
        # The SDK hands off after the other calls have run, so none of them may wait behind a handoff.
        items.sort(key=lambda item: is_call(item) and _tool_of(item) in self.handoffs)
        reply: Reply = {"calls": [await self._declare(item) for item in items if is_call(item)], "raw": {RAW: items}}
        # Guardrails see only a final reply, so a guarded agent's other words are kept for the model alone.
        if not (self.is_guarded and reply["calls"]):
            reply["text"] = response.output_text
        if not self.is_guarded:
            reply["reasoning"] = "".join(part["text"] for item in items for part in item.get("summary") or ())
        if response.incomplete_details and response.incomplete_details.reason == "content_filter":
            raise ContentRefusedError("the host's content filter ended the reply")
        if response.status == "incomplete":
            reply["cut"] = "max_tokens"
        return reply

    async def _declare(self, item: dict[str, Any]) -> ToolCall:
        name = _tool_of(item)
        call = self.driver.declare(item["call_id"], name, item["arguments"], self.handoffs.get(name))
        if name in self.tools and isinstance(call["input"], dict):
            try:
                # The SDK also asks if validation would give the tool other arguments than those that its rule sees.
                verdict = await evaluate_function_tool_approval(
                    self.tools[name], self.context, item["arguments"], item["call_id"]
                )
                call["approval"] |= verdict.outcome == "require_approval"
            except Exception:  # the model's arguments have not been validated yet, so a person decides
                call["approval"] = True
        return call


def _tool_of(item: dict[str, Any]) -> str:
    return ".".join(filter(None, [item.get("namespace"), item["name"]]))


def classified(error: Exception) -> Exception:
    """Returns the error that tells a step what to do about a model's, or else that error itself."""
    code = error.code if isinstance(error, openai.APIError) else None
    if code == "context_length_exceeded":
        return ContextOverflowError(str(error))
    if code in ("content_filter", "content_policy_violation") or isinstance(error, ModelRefusalError):
        return ContentRefusedError(str(error))
    passing = isinstance(error, openai.APIConnectionError | openai.RateLimitError | openai.InternalServerError)
    return RetryError(str(error)) if passing and code != "insufficient_quota" else error
