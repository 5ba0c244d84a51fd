"""Puts the SDK's tools behind the gate."""

import copy
import inspect
from functools import partial
from typing import Any, NoReturn

from agents import (
    AgentsException,
    CodeInterpreterTool,
    FileSearchTool,
    FunctionTool,
    ImageGenerationTool,
    ItemHelpers,
    RunConfig,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailData,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailData,
    ToolOutputGuardrailTripwireTriggered,
    ToolSearchTool,
    WebSearchTool,
)
from agents.agent_tool_state import drop_agent_tool_run_result, get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool import (
    ToolErrorFunction,
    default_tool_error_function,
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from .._call import Call, ToolFailedError, failure_text
from .._driver import Driver

# The model's host runs these within a request, and they change nothing outside it.
_HOSTED = WebSearchTool | FileSearchTool | CodeInterpreterTool | ImageGenerationTool | ToolSearchTool


def gated(tool: Tool, driver: Driver, config: RunConfig) -> Tool:
    """Returns a copy whose guardrails and timeout apply inside the call, so that the log has only what they allow."""
    if isinstance(tool, _HOSTED):
        return tool
    if not isinstance(tool, FunctionTool):
        raise ValueError(f"a {type(tool).__name__} would run outside the gate: use a function tool or an MCP server")
    inner = copy.copy(tool)
    # An MCP server's tools and agents as tools have such a function too, though the user gave none.
    words = tool._failure_error_function
    if tool._use_default_failure_error_function and config.tool_error_formatter:
        words = partial(_formatted, tool)
    set_function_tool_failure_error_function(inner, partial(fail, words) if words else None)
    inner.timeout_error_function = partial(fail, tool.timeout_error_function)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        returned: list[Any] = []
        tripped: list[AgentsException] = []

        async def run(_: Call) -> str:
            try:
                returned.append(await _guarded(inner, context, arguments))
            except (ToolInputGuardrailTripwireTriggered, ToolOutputGuardrailTripwireTriggered) as error:
                tripped.append(error)
                raise ToolFailedError(str(error)) from None
            return _result_text(tool, returned[0])

        context.run_config = config  # an agent that runs as this tool inherits it, and is no part of the turn's steps
        is_async = inspect.iscoroutinefunction(getattr(tool, "__wrapped__", tool.on_invoke_tool))
        result = await driver.call(context.tool_call_id, run, interruptible=is_async)
        if tripped:
            raise tripped[0]
        return returned[0] if returned and result.status == "completed" else result.output

    outer = copy.copy(tool)
    outer.on_invoke_tool, outer.needs_approval, outer.timeout_seconds = invoke, False, None
    outer.tool_input_guardrails = outer.tool_output_guardrails = None
    outer.output_json_schema = outer._output_type_adapter = None  # the words of a failure or a denial would not fit
    return outer


async def _guarded(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    agent: Any = context.agent
    for before in tool.tool_input_guardrails or ():
        if _trips(verdict := await before.run(ToolInputGuardrailData(context, agent))):
            raise ToolInputGuardrailTripwireTriggered(before, verdict)
    try:
        output = await invoke_function_tool(function_tool=tool, context=context, arguments=arguments)
    except Exception as error:  # the words of a failure are a result too
        await _check_output(tool, context, failure_text(error))
        raise
    if tool._is_agent_tool and context.tool_call:
        _refuse_inner_approval(context.tool_call, get_agent_tool_state_scope(context))
    await _check_output(tool, context, output)
    return output


async def _check_output(tool: FunctionTool, context: ToolContext[Any], output: Any) -> None:
    agent: Any = context.agent
    for after in tool.tool_output_guardrails or ():
        if _trips(verdict := await after.run(ToolOutputGuardrailData(context, agent, output))):
            raise ToolOutputGuardrailTripwireTriggered(after, verdict)


async def _formatted(tool: FunctionTool, context: RunContextWrapper[Any], error: Exception) -> str:
    """Returns the words of the run's `tool_error_formatter`, or the SDK's own if that has none."""
    said = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
    return default_tool_error_function(context, error) if said is None else said


async def fail(words: ToolErrorFunction | None, context: RunContextWrapper[Any], error: Exception) -> NoReturn:
    """Fails the call, which the SDK would complete with an error's text as its result."""
    said = words(context, error) if words else error
    raise ToolFailedError(str(await said if inspect.isawaitable(said) else said))


def _result_text(tool: FunctionTool, returned: object) -> str:
    """Returns the words of a result, and a note in place of each image or file, whose data would fill the context."""
    if isinstance(returned, str):
        return returned
    call = ResponseFunctionToolCall(type="function_call", call_id="", name="", arguments="")
    output = ItemHelpers.tool_call_output_item(
        call, returned, output_json_schema=tool.output_json_schema, output_type_adapter=tool._output_type_adapter
    )["output"]
    if isinstance(output, str):
        return output
    return "\n".join(
        item["text"] if item["type"] == "input_text" else f"[{item['type'].removeprefix('input_')} left out]"
        for item in output
    )


def _refuse_inner_approval(call: ResponseFunctionToolCall, scope: str | None) -> None:
    """Fails a call whose agent has paused for an approval. Left in place, that would end the outer run too."""
    paused = peek_agent_tool_run_result(call, scope_id=scope)
    if paused and paused.interruptions:
        drop_agent_tool_run_result(call, scope_id=scope)
        raise ToolFailedError("The agent stopped at a call that needs approval, which cannot be asked for in a tool.")


def _trips(verdict: ToolGuardrailFunctionOutput) -> bool:
    """Says whether a guardrail ends the run, and fails the call if it only rejects that."""
    if verdict.behavior["type"] == "reject_content":
        raise ToolFailedError(verdict.behavior["message"])
    return verdict.behavior["type"] == "raise_exception"
