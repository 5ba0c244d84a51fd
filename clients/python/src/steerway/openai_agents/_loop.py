"""Runs the SDK's `Runner` over copies of the user's agents, and keeps track of which one has the turn."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from agents import Agent, FunctionTool, Handoff, Model, RunConfig, RunContextWrapper, RunHooks, Runner, Tool, handoff
from agents.run_config import CallModelData, ModelInputData
from agents.run_internal.items import apply_reasoning_item_id_policy
from pydantic_core import to_jsonable_python

from .._call import Call
from .._driver import Driver
from .._policy import Policy, check_names, checked
from .._step import ContentRefusedError
from .._turn import AsyncLoop, AsyncTurn
from ._items import input_of
from ._model import LoggedModel, classified
from ._tools import fail, gated


def agent_loop(
    agent: Agent[Any],
    tools: Mapping[str, Policy] | None = None,
    *,
    context: Callable[[AsyncTurn], Any] = lambda _: None,
    run_config: RunConfig | None = None,
    hooks: RunHooks[Any] | None = None,
) -> AsyncLoop:
    """Returns a loop for `AsyncClient.serve` or `AsyncSession.run`. Each turn starts at `agent`.

    `tools` has a policy for each tool by name; any other tool is irreversible. `context` makes a turn's context.
    """
    policies, config, agents = checked(tools), run_config or RunConfig(), _reachable(agent)
    if config.handoff_input_filter or config.nest_handoff_history:
        raise ValueError(_NO_FILTERS)
    if config.sandbox:
        raise ValueError("a sandbox's tools would run outside the gate: use function tools or an MCP server")
    if config.input_queue is not None:
        raise ValueError("the log is the conversation: use session.steer or session.send in place of input_queue")
    if config.run_handoff_input_guardrails:
        raise ValueError(
            "a later agent's input guardrails would not run: remove run_handoff_input_guardrails, and give them to the"
            " first agent or to RunConfig.input_guardrails"
        )
    for member in agents.values():
        if member.tool_use_behavior != "run_llm_again" and (member.output_guardrails or config.output_guardrails):
            raise ValueError(
                f"a tool's result would be logged before an output guardrail saw it as the answer of {member.name!r}:"
                " remove tool_use_behavior, or use tool_output_guardrails in place of output_guardrails"
            )

    async def loop(turn: AsyncTurn) -> None:
        driver = Driver(turn, policies, classified)
        await driver.drive(_Team(driver, policies, agent, agents, config, context(turn), hooks).run)

    return loop


_NO_FILTERS = (
    "every agent gets the log's history, so a handoff cannot filter or nest it: use RunConfig.call_model_input_filter"
)


def _reachable(first: Agent[Any]) -> dict[str, Agent[Any]]:
    """Returns the agents that a turn can be handed to, by name, which is how another worker finds the right one."""
    agents: dict[str, Agent[Any]] = {}
    queue = [first]
    while queue:
        agent = queue.pop()
        if agents.get(agent.name) is agent:
            continue
        if agents.setdefault(agent.name, agent) is not agent:
            raise ValueError(f"two agents are named {agent.name!r}: give each its own name")
        for item in agent.handoffs:
            if isinstance(item, Handoff) and (item.input_filter or item.nest_handoff_history):
                raise ValueError(_NO_FILTERS)
            target = item if isinstance(item, Agent) else item._agent_ref and item._agent_ref()
            if not isinstance(target, Agent):
                raise ValueError(f"a handoff of {agent.name!r} does not say where it leads: make it with handoff()")
            queue.append(target)
    return agents


class _Team:
    """The agents of one turn. The turn's state names the latest handoff: its `call`, and the agents `from` and `to`."""

    def __init__(
        self,
        driver: Driver,
        policies: Mapping[str, Policy],
        first: Agent[Any],
        agents: Mapping[str, Agent[Any]],
        config: RunConfig,
        context: Any,
        hooks: RunHooks[Any] | None,
    ) -> None:
        self._driver, self._policies, self._first, self._agents = driver, policies, first, agents
        self._config, self._context, self._hooks = config, context, hooks

    async def run(self) -> Any:
        config = replace(
            self._config,
            model=None,
            input_guardrails=None,
            call_model_input_filter=self._begin,
            tool_not_found_behavior="return_error_to_model",
        )
        result = await Runner.run(
            self._copy(self._current(), has_used_tools=self._has_used_tools()),
            input_of(self._driver.step.history),
            context=self._context,
            max_turns=None,  # the server's limits.steps bounds the turn, however often the run starts again
            hooks=self._hooks,
            run_config=config,
        )
        return to_jsonable_python(result.final_output)

    def _current(self) -> Agent[Any]:
        step, last = self._driver.step, self._driver.turn.state
        if not last:
            return self._first
        # A handoff is saved before its result is logged, and a crash or a stop can come between the two.
        failed = any(entry.get("call") == last["call"] and entry.get("status") != "completed" for entry in step.history)
        is_open = any(call["id"] == last["call"] for call in step.calls)
        if (name := last["from" if failed or is_open else "to"]) not in self._agents:
            raise ValueError(f"the turn is with the agent {name!r}, which this worker does not have")
        return self._agents[name]

    def _has_used_tools(self) -> bool:
        """Says whether the agent that has the turn made a call in an earlier run, which the SDK cannot know."""
        turn = self._driver.turn
        for entry in reversed(self._driver.step.history):
            if entry["role"] == "tool":
                is_handoff = turn.state and entry["call"] == turn.state["call"] and entry["status"] == "completed"
                return entry["turn"] == turn.number and not is_handoff
        return False

    async def _begin(self, data: CallModelData[Any]) -> ModelInputData:
        step = await self._driver.begin()
        input = apply_reasoning_item_id_policy(input_of(step.history), self._config.reasoning_item_id_policy)
        unanswered = takewhile(lambda entry: entry["role"] != "assistant", reversed(step.history))
        if step.reply is None and any(entry["role"] == "user" for entry in unanswered):
            # The SDK would check only a run's first input, and beside the request. A steer is input too.
            for guardrail in [*self._first.input_guardrails, *(self._config.input_guardrails or ())]:
                verdict = await guardrail.run(self._first, input, RunContextWrapper(self._context))
                if verdict.output.tripwire_triggered:
                    raise ContentRefusedError(f"the input guardrail {guardrail.get_name()!r} tripped")
        instructions = f"{data.model_data.instructions or ''}\n\n{self._driver.turn.instructions}".strip()
        request = ModelInputData(input, instructions or None)
        if own := self._config.call_model_input_filter:
            filtered = own(CallModelData(request, data.agent, data.context))
            return await filtered if inspect.isawaitable(filtered) else filtered
        return request

    def _copy(self, original: Agent[Any], *, has_used_tools: bool = False) -> Agent[Any]:
        config = self._config
        agent = original.clone(model=config.model) if config.model else original
        handoffs = [handoff(item) if isinstance(item, Agent) else item for item in agent.handoffs]
        # A handoff to a bare agent changes nothing outside the turn, but one made by handoff() may have a callback.
        defaults = {
            made.tool_name: Policy() if made is given else Policy("read")
            for made, given in zip(handoffs, agent.handoffs, strict=True)
        }

        def real() -> Model:
            return agent.model if isinstance(agent.model, Model) else config.model_provider.get_model(agent.model)

        is_guarded = bool(agent.output_guardrails or config.output_guardrails)
        resets_choice = agent.reset_tool_choice and has_used_tools
        model = LoggedModel(self._driver, real, defaults, is_guarded, resets_choice)

        async def get_all_tools(run_context: RunContextWrapper[Any]) -> list[Tool]:
            tools = await agent.get_all_tools(run_context)
            model.tools = {tool.qualified_name: tool for tool in tools if isinstance(tool, FunctionTool)}
            model.context = run_context
            self._check_names(model.tools)
            return [gated(tool, self._driver, config) for tool in tools]

        copy = agent.clone(
            model=model,
            model_settings=agent.model_settings,
            input_guardrails=[],
            handoffs=[self._gated_handoff(original, item) for item in handoffs],
        )
        # Replacing `tools` would miss those of MCP servers, which are listed at each request.
        copy.get_all_tools = get_all_tools  # type: ignore[method-assign]
        return copy

    def _gated_handoff(self, source: Agent[Any], item: Handoff[Any, Any]) -> Handoff[Any, Any]:
        turn = self._driver.turn

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            async def run(call: Call) -> str:
                try:
                    target = await item.on_invoke_handoff(context, arguments)
                except Exception as error:
                    if item.failure_error_function:
                        await fail(item.failure_error_function, context, error)
                    raise
                await turn.save_state({"call": call.id, "from": source.name, "to": target.name})
                return item.get_transfer_message(target)

            id = next(call["id"] for call in self._driver.step.calls if call["tool"] == item.tool_name)
            if (await self._driver.call(id, run, interruptible=True)).status != "completed" or turn._lease.over:
                await self._driver.restart()
            return self._copy(self._agents[turn.state["to"]])

        return replace(item, on_invoke_handoff=invoke)

    def _check_names(self, present: Mapping[str, FunctionTool]) -> None:
        agents = self._agents.values()
        tools = {tool.qualified_name for agent in agents for tool in agent.tools if isinstance(tool, FunctionTool)}
        handoffs = {
            Handoff.default_tool_name(item) if isinstance(item, Agent) else item.tool_name
            for agent in agents
            for item in agent.handoffs
        }
        check_names(self._policies.keys() - handoffs, tools | present.keys())
