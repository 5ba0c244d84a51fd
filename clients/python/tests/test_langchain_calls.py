"""Tools, and the calls that must not run."""

from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import AIMessageChunk, ToolMessage
from langgraph.types import Command
from pydantic import BaseModel
from scripted import Scripted, call, lines
from support import statuses


@pytest.mark.parametrize("threads", [1, 3])
def test_waiting_calls_do_not_starve_earlier_ones(rig, threads):
    rig.build([call("deploy", f"c{n}", what=str(n)) for n in range(12)], ["Done."])
    rig.invoke("Deploy all.", max_concurrency=threads)
    assert rig.ran == [f"deploy{n}" for n in range(12)]


def test_bad_calls_fail_and_block_no_later_one(rig):
    @tool
    def broken() -> str:
        """Raises."""
        raise OSError("disk full")

    malformed = {"name": "deploy", "id": "malformed", "args": "not json"}
    rig.build(
        [call("nothing"), call("look", what=[]), call("broken"), malformed, call("deploy")], ["OK."], tools=[broken]
    )
    assert [status for _, status in statuses(rig.invoke("Go.")["steerway"]["turn"])] == [
        *["failed", "failed", "failed"],
        *["completed", "failed"],
    ]
    assert rig.ran == ["deploy"]
    assert "disk full" in rig.model.requests[1][4].text


def test_a_reply_at_the_token_limit_runs_no_call(plain):
    plain.build(["So", call("deploy"), AIMessageChunk("", response_metadata={"finish_reason": "length"})])
    assert plain.invoke("Go.")["steerway"]["turn"]["outcome"] == "max_tokens"
    assert plain.ran == []


@pytest.mark.parametrize(("args", "tags"), [('{"what": "prod', []), ("", []), ('{"what": "prod', ["nostream"])])
def test_a_call_whose_input_was_cut_short_never_runs(plain, args, tags):
    plain.build([{"name": "deploy", "id": "c1", "args": args}], [call("deploy", what="prod-eu")], ["OK."])
    plain.model.tags = tags
    assert plain.invoke("Go.")["steerway"]["turn"]["outcome"] == "completed"
    assert plain.ran == ["deployprod-eu"]


def test_a_call_with_no_input_runs_if_its_reply_ended(plain):
    end = AIMessageChunk("", response_metadata={"stop_reason": "tool_use"})
    plain.build([{"name": "deploy", "id": "c1", "args": ""}, end], ["OK."])
    plain.invoke("Go.")
    assert plain.ran == ["deploy"]


def test_injected_arguments_are_no_change_to_a_call(rig):
    @tool
    def count(step: int, state: Annotated[dict, InjectedState], runtime: ToolRuntime, start: int = 0) -> str:
        """Counts."""
        return str(start + step * len(state["messages"]))

    rig.build([call("count", step="2", state="made up", extra=1)], ["OK."], tools=[count])
    assert lines(rig.invoke("Go.")["messages"])[2] == "tool: 4"


def test_a_tool_can_update_state_and_keep_an_artifact(plain):
    @tool
    def update(runtime: ToolRuntime) -> Command:
        """Returns a command."""
        return Command(update={"messages": [ToolMessage("Set.", artifact=[1], tool_call_id=runtime.tool_call_id)]})

    plain.build([call("update")], ["OK."], tools=[update])
    messages = plain.invoke("Go.")["messages"]
    assert (lines(messages)[2:], messages[2].artifact) == (["tool: Set.", "ai: OK."], [1])


def test_structured_output_ends_the_turn(rig):
    class Verdict(BaseModel):
        ok: bool

    rig.build([call("Verdict", ok=True), call("deploy")], response_format=ToolStrategy(Verdict))
    result = rig.invoke("Judge.")
    assert result["structured_response"] == Verdict(ok=True)
    assert statuses(result["steerway"]["turn"]) == [("deploy", "completed"), ("Verdict", "completed")]
    assert result["steerway"]["turn"]["outcome"] == "completed"


def test_a_tool_may_use_other_tools_and_agents(rig):
    @tool
    def inner() -> str:
        """Helps."""
        return "help"

    helper = create_agent(Scripted([call("inner")], ["A helper's words."]), [inner])

    @tool
    def outer() -> str:
        """Delegates."""
        return inner.invoke({}) + " " + [*helper.stream({"messages": ["Help."]}, stream_mode="messages")][-2][0].text

    rig.build([call("outer")], ["OK."], tools=[outer])
    assert lines(rig.invoke("Go.")["messages"])[2:] == ["tool: help A helper's words.", "ai: OK."]
