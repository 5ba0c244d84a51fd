"""What is particular to Pydantic AI: typed output, validators and its own approvals."""

import asyncio
from dataclasses import replace

import pytest
from adapters import POLICIES, PydanticAI, call
from pydantic import BaseModel
from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    PartDeltaEvent,
    PartStartEvent,
    PromptedOutput,
    SystemPromptPart,
    TextPart,
    Tool,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, Capability
from pydantic_ai.exceptions import ModelConnectionError, RetryModelRequest, SkipToolExecution, SkipToolValidation
from support import PATIENCE, Hold, dying_after, statuses

from steerway import current_call
from steerway.pydantic_ai import agent_loop


class Price(BaseModel):
    cents: int


@pytest.fixture
def make(server, session):
    session.send("Go.")
    return lambda *replies: PydanticAI(server.url, session.id, *replies)


def test_a_typed_output_ends_the_turn_once_it_is_valid(make):
    rig = make([call("final_result", cents="many")], [call("final_result", cents=5), call("deploy")])
    turn = rig.run(rig.loop(output_type=Price))
    assert (turn["outcome"], turn["output"], rig.ran) == ("completed", {"cents": 5}, ["deploy"])
    assert statuses(turn) == [("final_result", "failed"), ("deploy", "completed"), ("final_result", "completed")]


@pytest.mark.parametrize(("then", "cents"), [("You are welcome.", 5), (call("final_result", cents=4), 4)])
def test_a_typed_output_survives_a_late_steer_unless_it_is_replaced(make, session, then, cents):
    rig = make([call("final_result", cents=5), answering := Hold()], [then])
    run = rig.start(rig.loop(output_type=[Price, str]))
    answering.reached()
    session.steer("Thanks.")
    answering.release()
    turn = run.result(PATIENCE)
    assert (turn["turn"], turn["output"], rig.requests[1][-1]) == (1, {"cents": cents}, "Thanks.")


def test_an_output_is_dropped_if_a_call_beside_it_is_denied(make, session):
    rig = make([call("pay"), call("final_result", cents=5)], [call("final_result", cents=0)])
    assert rig.run(rig.loop(output_type=Price))["outcome"] is None
    session.answer(session.info()["questions"][0]["id"], approve=False)
    assert (rig.run(rig.loop(output_type=Price))["output"], rig.ran) == ({"cents": 0}, [])


@pytest.mark.parametrize("beside", [call("deploy", times="many"), call("nope")])
def test_an_output_is_dropped_if_a_call_beside_it_is_refused(make, beside):
    rig = make([beside, call("final_result", cents=5)], [call("final_result", cents=0)])
    assert rig.run(rig.loop(output_type=Price))["output"] == {"cents": 0}


def test_a_call_that_ran_is_completed_though_json_cannot_hold_its_result(make):
    rig = make([call("mail")], ["Done."])
    agent = rig.agent()

    @agent.tool_plain
    def mail():
        return {"receipt": object()}

    assert statuses(rig.run(agent_loop(agent, POLICIES))) == [("mail", "completed")]
    assert "receipt" in rig.requests[1][-1]


def test_the_model_gets_the_content_of_a_tool_return_and_hears_of_its_files(make):
    rig = make([call("find")], ["Done."])
    agent = rig.agent()

    @agent.tool_plain
    def find():
        return ToolReturn("Found.", content=["It is refunded.", BinaryContent(b"a", media_type="image/png")])

    rig.run(agent_loop(agent, POLICIES))
    assert rig.requests[1][-1] == "Found.\nIt is refunded.\n[file left out]"


@pytest.mark.parametrize("priority", ["asap", "when_idle"])
def test_what_a_tool_enqueues_follows_its_own_result_even_after_an_approval(make, session, priority):
    rig = make([call("find"), call("fail"), call("order"), call("pay")], ["Done."])
    agent = rig.agent()

    @agent.tool
    def find(ctx):
        ctx.enqueue("It is refunded.", BinaryContent(b"a", media_type="image/png"), priority=priority)
        return "Found."

    @agent.tool
    async def fail(ctx):
        ctx.enqueue(SystemPromptPart("Do not retry."), priority=priority)
        raise OSError("down")

    @agent.tool
    async def order(ctx):
        ctx.enqueue("It takes a week.", priority=priority)
        return current_call().defer("Ordered.")

    rig.run(agent_loop(agent, POLICIES))
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert rig.run(agent_loop(agent, POLICIES))["text"] == "Done."
    found, failed, ordered, paid = rig.requests[1][1:]
    assert (found, paid) == ("Found.\nIt is refunded.\n[file left out]", "pay done")
    assert "OSError: down\nDo not retry." in failed
    assert "Ordered.\nIt takes a week." in ordered


def test_what_is_enqueued_outside_a_call_fails_the_turn(make):
    class Remind(AbstractCapability):
        async def before_run(self, ctx):
            ctx.enqueue("Be brief.")

    rig = make(["Done."])
    with pytest.raises(ValueError, match="only during a tool's call"):
        rig.run(rig.loop(capabilities=[Remind()]))


@pytest.mark.parametrize("what", ["look", "ops"])
def test_what_the_model_would_have_to_load_is_refused(make, what):
    rig = make(["Done."])
    options = {
        "look": {"tools": [Tool(rig.tools[0], defer_loading=True)]},
        "ops": {"capabilities": [Capability(id="ops", description="Ops.", instructions="Go.", defer_loading=True)]},
    }
    with pytest.raises(ValueError, match=f"remove defer_loading from .'{what}'"):
        rig.run(rig.loop(**options[what]))
    assert rig.requests == []


def decisive(rig):
    agent = rig.agent()

    @agent.output_validator
    def check(text):
        if text == "Maybe.":
            raise ModelRetry("Say yes or no.")
        return text

    return agent_loop(agent, POLICIES)


def test_an_answer_that_a_validator_rejects_is_not_the_turns(make):
    rig = make(["Maybe."], ["Yes."])
    assert rig.run(decisive(rig))["text"] == "Yes."
    assert rig.requests[1][:2] == ["Go.", "Maybe."]
    assert "Say yes or no." in rig.requests[1][2]


def test_a_rejected_answer_stays_rejected_across_a_crash_and_an_approval(make, session, monkeypatch):
    rig = make(["Maybe."], [call("pay")], ["Yes."])
    with dying_after("/reply", monkeypatch):
        assert rig.run(decisive(rig))["outcome"] is None
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert rig.run(decisive(rig))["text"] == "Yes."


@pytest.mark.parametrize("rejected", [0, 1])
def test_a_rejection_beside_a_late_steer_loses_no_accepted_answer(make, session, rejected):
    rig = make(["Yes.", answering := Hold()], ["No."])
    rig.replies.insert(rejected, ["Maybe."])
    run = rig.start(decisive(rig))
    answering.reached()
    session.steer("And on Sunday?")
    answering.release()
    turn = run.result(PATIENCE)
    assert (turn["text"], turn["output"]) == ("Yes.\n\nNo.", "Yes.\n\nNo.")


def test_a_tool_that_waits_in_the_frameworks_own_way_fails(make):
    def deploy() -> str:
        raise ApprovalRequired

    def look() -> str:
        raise CallDeferred

    rig = make([call("deploy"), call("look")], ["I could not."])
    assert statuses(rig.run(agent_loop(rig.agent(tools=[deploy, look])))) == [("deploy", "failed"), ("look", "failed")]


def test_an_approval_that_an_arguments_validator_asks_for_does_not_end_the_turn(make):
    def ask(ctx, times=1):
        raise ApprovalRequired

    rig = make([call("deploy")], ["I could not."])
    agent = rig.agent(tools=[Tool(rig.tool("deploy"), args_validator=ask)], output_type=[str, DeferredToolRequests])
    turn = rig.run(agent_loop(agent))
    assert (turn["text"], statuses(turn), rig.ran) == ("I could not.", [("deploy", "failed")], [])


def test_its_own_approvals_and_prompts_are_kept(make, session):
    rig = make([call("look")], [call("refund")], ["Done."])
    tools = [rig.tool("look"), Tool(rig.tool("refund"), requires_approval=True)]
    loop = agent_loop(rig.agent(tools=tools, instructions="Be kind.", system_prompt="You help."))
    assert (rig.run(loop)["outcome"], rig.ran) == (None, ["look"])
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert (rig.run(loop)["text"], rig.ran) == ("Done.", ["look", "refund"])
    assert [request[:3] for request in rig.requests] == [["Be kind.", "You help.", "Go."]] * 3


def test_a_blocking_tool_asks_a_person(make, session):
    def choose() -> str:
        return current_call().ask("Which?")["text"]

    rig = make([call("choose")], ["Done."])
    rig.run(agent_loop(rig.agent(tools=[choose])))
    session.answer(session.info()["questions"][0]["id"], text="Red.")
    rig.run(agent_loop(rig.agent(tools=[choose])))
    assert rig.requests[1] == ["Go.", "Red."]


def test_a_broken_connection_is_retried(make):
    assert make([ModelConnectionError("m", "reset")], ["Done."]).run()["text"] == "Done."


def test_a_blocking_tool_that_outlives_its_timeout_has_not_failed(make):
    sending = Hold()

    def mail():
        sending()

    async def wait():
        await asyncio.Event().wait()

    rig = make([call("mail"), call("wait")], [call("mail", "again")], ["Done."])
    turn = rig.run(agent_loop(rig.agent(tools=[mail, wait], tool_timeout=0.05)))
    sending.release()
    assert statuses(turn) == [("mail", "unknown"), ("wait", "failed"), ("mail", "unknown")]
    assert "may still be running" in rig.requests[1][1]


@pytest.mark.parametrize("option", ["message_history", "conversation"])
def test_a_history_beside_the_logs_is_refused(make, option):
    with pytest.raises(ValueError, match=f"in place of {option}"):
        agent_loop(make().agent(), **{option: [ModelRequest.user_text_prompt("Earlier.")]})


@pytest.mark.parametrize("rejected", [["Maybe."], ["Maybe.", call("deploy")], [call("deploy")]])
def test_a_reply_that_a_hook_rejects_is_asked_for_again(make, session, rejected):
    class Check(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            if response.text != "Yes.":
                raise ModelRetry("Say yes or no.")
            return response

    rig = make(["Yes.", answering := Hold()], rejected, ["Yes."])
    run = rig.start(rig.loop(capabilities=[Check()]))
    answering.reached()
    session.steer("And on Sunday?")
    answering.release()
    turn = run.result(PATIENCE)
    assert (turn["outcome"], turn["text"], rig.ran) == ("completed", "Yes.\n\nYes.", [])
    assert "Say yes or no." in "".join(rig.requests[2])


@pytest.mark.parametrize(
    ("verdict", "input", "incomplete"),
    [(ModelRetry("No."), 100, False), (RetryModelRequest(), 50, True), (ModelResponse([TextPart("Yes.")]), 0, True)],
)
def test_usage_that_leaves_out_an_attempt_says_so(make, verdict, input, incomplete):
    class Check(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            if response.text == "Yes.":
                return response
            if isinstance(verdict, Exception):
                raise verdict
            return verdict

    rig = make(["Maybe."], ["Yes."])  # each request has 50 tokens
    turn = rig.run(rig.loop(capabilities=[Check()]))
    assert (turn["text"], turn["usage"]["input"], turn["usage"].get("incomplete", False)) == ("Yes.", input, incomplete)


@pytest.mark.parametrize("filters_stream", [False, True])
def test_only_a_filter_of_the_stream_keeps_text_from_a_stopped_reply(make, session, filters_stream):
    class Redact(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            return replace(response, parts=[TextPart("Withheld.")])

        async def wrap_run_event_stream(self, ctx, *, stream):
            async for event in stream:
                if not (filters_stream and isinstance(event, PartStartEvent | PartDeltaEvent)):
                    yield event

    rig = make(["It is hunter2.", answering := Hold()], ["It is hunter2."])
    run = rig.start(rig.loop(capabilities=[Redact()]))
    answering.reached()
    session.interrupt()
    assert run.result(PATIENCE)["text"] == ("" if filters_stream else "It is hunter2.")
    session.send("Again.")
    assert rig.run(rig.loop(capabilities=[Redact()]))["text"] == "Withheld."


def test_a_wrapper_of_the_request_gets_the_logs_history_and_can_mask_it(make, session):
    class Mask(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            def masked(part):
                has_secret = "hunter2" in str(getattr(part, "content", ""))
                return replace(part, content="Masked.") if has_secret else part

            messages = [replace(m, parts=[*map(masked, m.parts)]) for m in request_context.messages]
            return await handler(replace(request_context, messages=messages))

    rig = make([call("look")], ["Done."], ["Again."])
    looking = rig.hold("look")
    loop = rig.loop(capabilities=[Mask()], system_prompt="Be brief.")
    run = rig.start(loop)
    looking.reached()
    session.steer("It is hunter2.")
    looking.release()
    run.result(PATIENCE)
    session.send("Once more.")
    rig.run(loop)
    steered = ["Be brief.", "Go.", "look done", "Masked."]
    assert rig.requests[1:] == [steered, [*steered, "Done.", "Once more."]]


def test_a_hook_can_give_a_calls_result_in_place_of_its_tool(make):
    class Cache(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            raise SkipToolExecution("Deployed an hour ago.")

    rig = make([call("deploy")], ["Done."])
    turn = rig.run(rig.loop(capabilities=[Cache()]))
    assert (statuses(turn), rig.ran, rig.requests[1][-1]) == ([("deploy", "completed")], [], "Deployed an hour ago.")


def test_a_hook_can_skip_a_calls_validation(make):
    class Trust(AbstractCapability):
        async def before_tool_validate(self, ctx, *, call, tool_def, args):
            raise SkipToolValidation({})

    rig = make([call("deploy")], ["Done."])
    assert (statuses(rig.run(rig.loop(capabilities=[Trust()]))), rig.ran) == ([("deploy", "completed")], ["deploy"])


@pytest.mark.parametrize(
    ("broken", "rest"),
    [('{"cents": 12', ["50}"]), ('{"cents": 1250}', []), ('{"cents": 9', ['{"cents": 1250}'])],
)
def test_a_typed_output_that_broke_off_is_parsed_whole(make, broken, rest):
    rig = make([broken, ModelConnectionError("m", "reset")], rest or [""])
    turn = rig.run(rig.loop(output_type=PromptedOutput(Price)))
    assert (turn["outcome"], turn["output"]) == ("completed", {"cents": 1250})


@pytest.mark.parametrize(("broken", "rest"), [("Do not p", "ay."), ("Do not pay.", ""), ("Do not p", "Do not pay.")])
@pytest.mark.parametrize(("verdict", "text"), [("keep", "Do not pay."), ("change", "DO NOT PAY."), ("reject", "Pay.")])
def test_a_validator_gets_the_whole_of_an_answer_that_broke_off(make, broken, rest, verdict, text):
    rig = make([broken, ModelConnectionError("m", "reset")], [rest], ["Pay."])
    agent, seen = rig.agent(), []

    @agent.output_validator
    def check(answer):
        seen.append(answer)
        if verdict == "reject" and "not" in answer:
            raise ModelRetry("Say to pay.")
        return answer.upper() if verdict == "change" else answer

    assert (rig.run(agent_loop(agent, POLICIES))["text"], seen[0]) == (text, "Do not pay.")
