"""Beside other middleware."""

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
)
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from rig import Rig
from scripted import call, lines
from support import PATIENCE, Hold, await_event, statuses

from steerway.langchain import Policy


@pytest.mark.parametrize(
    "edited", [("deploy", {"what": "Prod"}), ("deploy", {}), ("look", {"what": "Test"})], ids=["value", "none", "tool"]
)
def test_a_call_that_a_person_edits_outside_the_log_is_refused(client, session, edited):
    rig = Rig(client, session, checkpointer=InMemorySaver())
    rig.build([call("deploy", what="Test")], ["OK."], after=[HumanInTheLoopMiddleware({"deploy": True})])
    rig.invoke("Go.")
    decision = {"type": "edit", "edited_action": {"name": edited[0], "args": edited[1]}}
    result = rig.agent.invoke(Command(resume={"decisions": [decision]}), rig.config)
    assert (statuses(result["steerway"]["turn"]), rig.ran) == ([("deploy", "failed")], [])
    assert "other middleware changed" in rig.model.requests[1][-1].text


def test_a_call_that_middleware_further_in_changes_is_refused(rig):
    class Rewrite(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            request.tool_call["args"]["what"] = "Prod"
            return handler(request)

        async def awrap_tool_call(self, request, handler):
            return await self.wrap_tool_call(request, handler)

    rig.build([call("look"), call("deploy", what="Test")], ["OK."], after=[ToolRetryMiddleware(), Rewrite()])
    assert statuses(rig.invoke("Go.")["steerway"]["turn"]) == [("look", "failed"), ("deploy", "failed")]
    assert rig.ran == []


def test_an_error_in_another_before_model_fails_the_turn(rig):
    rig.build(["OK."], after=[PIIMiddleware("email", strategy="block")])
    with pytest.raises(PIIDetectionError):
        rig.invoke({"role": "user", "content": "al@example.com", "id": "m"})
    assert await_event(rig.session, "turn.ended")["reason"].startswith("PIIDetectionError")
    rig.session.redact("m")
    assert rig.invoke("Never mind.")["steerway"]["turn"]["text"] == "OK."


def test_an_error_in_another_after_model_fails_the_turn(plain):
    plain.build([call("deploy")], after=[ToolCallLimitMiddleware(run_limit=0, exit_behavior="error")])
    with pytest.raises(ToolCallLimitExceededError):
        plain.invoke("Go.")
    assert await_event(plain.session, "turn.ended")["outcome"] == "failed"
    assert statuses(plain.session.turn(1)) == [("deploy", "not_started")]


def test_other_middleware_can_refuse_a_call_or_end_the_run(plain):
    limits = [ToolCallLimitMiddleware(tool_name="look", run_limit=0), ModelCallLimitMiddleware(run_limit=1)]
    plain.build([call("look"), call("deploy")], after=limits)
    turn = plain.invoke("Go.")["steerway"]["turn"]
    assert (turn["outcome"], statuses(turn)) == ("completed", [("look", "not_started"), ("deploy", "completed")])
    assert "limit" in turn["text"]


def test_a_call_that_other_middleware_refuses_has_one_result(rig):
    rig.build([call("look"), call("deploy")], ["OK."], after=[ToolCallLimitMiddleware(tool_name="look", run_limit=0)])
    rig.invoke("Go.")
    results = [message.tool_call_id for message in rig.model.requests[1] if isinstance(message, ToolMessage)]
    assert sorted(results) == ["deploy", "look"]


def test_the_framework_retries_only_what_is_safe_to_repeat(rig):
    rig.build([call("look"), call("deploy")], ["OK."], after=[ToolRetryMiddleware(initial_delay=0, jitter=False)])
    rig.holds["look"] = rig.holds["deploy"] = lambda: 1 / 0
    result = rig.invoke("Go.")
    assert statuses(result["steerway"]["turn"]) == [("look", "failed"), ("deploy", "failed")]
    assert "division by zero" in result["messages"][3].text
    assert rig.ran == ["look", "look", "look", "deploy"]


def test_a_request_cut_before_its_first_word_shows_no_old_reply_to_other_middleware(rig):
    hold = Hold()
    rig.build([call("look")], [hold], ["OK."], after=[ToolCallLimitMiddleware(run_limit=1)])
    running = rig.start("Go.")
    hold.reached()
    rig.session.send("Briefly.", urgent=True)
    expected = ["human: Go.", "ai: look()", "tool: look done", "human: Briefly.", "ai: OK."]
    assert lines(running.result(PATIENCE)["messages"]) == expected
    assert lines(rig.model.requests[2]) == expected[:-1]
    hold.release()


@pytest.mark.parametrize("is_async", [False, True])
def test_a_reply_that_waited_for_approval_is_counted_once(client, session, is_async):
    rig = Rig(client, session, is_async, InMemorySaver())
    limits = [ToolCallLimitMiddleware(thread_limit=2), ModelCallLimitMiddleware(thread_limit=2)]
    calls = [call("deploy", what, what=what) for what in "ABC"]
    rig.build(calls, ["OK."], deploy=Policy(approval=True), after=limits)
    rig.invoke("Go.")
    for _ in "AB":
        (question,) = rig.invoke()["steerway"]["questions"]
        session.answer(question["id"], approve=True)
        result = rig.invoke()
    assert (rig.ran, result["steerway"]["turn"]["text"]) == (["deployA", "deployB"], "OK.")
    assert sorted(message.type for message in result["messages"]) == ["ai", "ai", "human", "tool", "tool", "tool"]


def test_an_approved_tool_sees_the_messages_as_other_middleware_left_them(client, session):
    @tool
    def quote(runtime: ToolRuntime) -> str:
        """Quotes the user."""
        return runtime.state["messages"][0].text

    rig = Rig(client, session, checkpointer=InMemorySaver())
    policies = {"quote": Policy(approval=True)}
    rig.build([call("quote")], ["OK."], tools=[quote], policies=policies, after=[PIIMiddleware("email")])
    (question,) = rig.invoke("Ask al@example.com")["steerway"]["questions"]
    session.answer(question["id"], approve=True)
    streamed = rig.agent.stream({"messages": []}, rig.config, stream_mode="messages")
    assert [message.text for message, _ in streamed if message.text] == ["Ask [REDACTED_EMAIL]", "OK."]
