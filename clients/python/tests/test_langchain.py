import asyncio
import uuid
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.exceptions import ModelRateLimitError
from langchain_core.messages import AIMessageChunk, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command
from pydantic import BaseModel
from scripted import Scripted, call, lines
from support import PATIENCE, PNG, TOKEN, Hold, Server, await_event, in_thread, statuses

import steerway
from steerway.langchain import Policy, SteerwayMiddleware


class Rig:
    """An agent whose tools note their runs, and wait wherever the test has put a hold."""

    def __init__(self, client, session, is_async=False, checkpointer=None):
        self.client, self.session, self.is_async, self.checkpointer = client, session, is_async, checkpointer
        self.config = {"configurable": {"thread_id": session.id}}
        self.ran, self.holds = [], {}

    def build(self, *replies, tools=(), policies=(), after=(), deploy=None, **options):
        def noting(name):
            @tool(name, description=name)
            def run(what: str = "") -> str:
                self.ran.append(name + what)
                self.holds.get(name + what, lambda: None)()
                return f"{name} done"

            return run

        self.model = Scripted(*replies)
        policies = {"look": Policy("read"), "deploy": deploy or Policy()} | dict(policies)
        self.steering = SteerwayMiddleware(policies, client=self.client)
        self.agent = create_agent(
            self.model,
            [noting("look"), noting("deploy"), *tools],
            middleware=[self.steering, *after],
            checkpointer=self.checkpointer,
            **options,
        )

    def hold(self, name):
        return self.holds.setdefault(name, Hold())

    def start(self, *messages, **config):
        input = {"messages": list(messages)}
        if self.is_async:
            return in_thread(asyncio.run, self.agent.ainvoke(input, self.config | config))
        return in_thread(self.agent.invoke, input, self.config | config)

    def invoke(self, *messages, **config):
        return self.start(*messages, **config).result(PATIENCE)

    def stream(self, text, mode):
        async def collect():
            return [item async for item in self.agent.astream({"messages": [text]}, self.config, stream_mode=mode)]

        if self.is_async:
            return asyncio.run(collect())
        return list(self.agent.stream({"messages": [text]}, self.config, stream_mode=mode))


@pytest.fixture(params=["sync", "async", "sync-checkpointer", "async-checkpointer"])
def rig(request, client, session):
    return Rig(client, session, "async" in request.param, InMemorySaver() if "-" in request.param else None)


@pytest.fixture
def plain(client, session):
    return Rig(client, session)


def test_a_steer_follows_the_results_of_its_step(rig):
    rig.build([call("look")], ["Staging it is."], ["Again."])
    hold = rig.hold("look")
    running = rig.start("Deploy.")
    hold.reached()
    rig.session.send("To staging.", mode="steer")
    hold.release()
    result = running.result(PATIENCE)

    expected = ["human: Deploy.", "ai: look()", "tool: look done", "human: To staging.", "ai: Staging it is."]
    assert lines(rig.model.requests[1]) == expected[:-1]
    assert lines(result["messages"]) == expected
    assert result["steerway"]["turn"]["outcome"] == "completed"
    assert lines(rig.invoke("More.")["messages"]) == [*expected, "human: More.", "ai: Again."]
    assert [m.text for m in rig.model.requests[2][:5]] == [m.text for m in rig.model.requests[1]]


def test_a_late_steer_gets_one_more_step(rig):
    hold = Hold()
    rig.build(["In ", hold, "English."], ["En français."])
    running = rig.start("Greet.")
    await_event(rig.session, "delta", text="In ")
    steer = rig.session.send("In French.", mode="steer")
    hold.release()

    expected = ["human: Greet.", "ai: In English.", "human: In French.", "ai: En français."]
    assert lines(running.result(PATIENCE)["messages"]) == expected
    assert rig.session.receipt(steer["id"])["turn"] == 1


def test_earlier_messages_survive_one_with_the_same_words(rig):
    rig.build(["Done."])
    rig.invoke("Yes.", ("ai", "Which?"), "Order 7.", ("ai", "Sure?"), "Yes.")
    assert [m.text for m in rig.model.requests[0]] == ["Yes.", "Which?", "Order 7.", "Sure?", "Yes."]


def test_a_history_that_the_caller_keeps_is_not_doubled(plain):
    plain.build(["r0"], ["r1"], ["r2"])
    plain.invoke("Context.", "q0")
    plain.invoke("Context.", "q0", ("ai", "r0"), "q1")
    plain.invoke("q1", ("ai", "r1"), "q2")
    assert [m.text for m in plain.model.requests[1]] == ["Context.q0", "r0", "q1"]
    assert [m.text for m in plain.model.requests[2]] == ["Context.q0", "r0", "q1", "r1", "q2"]


def test_the_gate_skips_an_irreversible_call_among_parallel_ones(rig):
    rig.build([call("look", "a", what="A"), call("look", "b", what="B"), call("deploy"), call("look")], ["Held off."])
    holds = [rig.hold("lookA"), rig.hold("lookB")]
    running = rig.start("Deploy.")
    for hold in holds:
        hold.reached()
    rig.session.send("Not on a Friday.", mode="steer")
    for hold in holds:
        hold.release()
    running.result(PATIENCE)

    assert sorted(rig.ran) == ["lookA", "lookB"]
    results = ["tool: look done", "tool: look done", "tool: [skipped]", "tool: [skipped]"]
    assert lines(rig.model.requests[1])[2:] == [*results, "human: Not on a Friday."]


@pytest.mark.parametrize("threads", [1, 3])
def test_waiting_calls_do_not_starve_earlier_ones(rig, threads):
    rig.build([call("deploy", f"c{n}", what=str(n)) for n in range(12)], ["Done."])
    rig.invoke("Deploy all.", max_concurrency=threads)
    assert rig.ran == [f"deploy{n}" for n in range(12)]


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_parks_and_another_agent_goes_on(rig, approve):
    policy = Policy(approval=lambda args: args["what"] == "Prod")
    rig.build([call("look"), call("deploy", what="Prod"), call("look", "last", what="Last")], deploy=policy)
    report = rig.invoke("Deploy.")["steerway"]
    (question,) = report["questions"]
    assert (report["turn"]["outcome"], question["input"], rig.ran) == (None, {"what": "Prod"}, ["look"])
    assert rig.invoke()["steerway"]["questions"] == [question]

    rig.session.answer(question["id"], approve=approve)
    rig.build(["Over."], deploy=policy)
    results = ["tool: deploy done", "tool: look done"] if approve else ["tool: [denied]", "tool: [skipped]"]
    expected = ["human: Deploy.", "ai: look() deploy() look()", "tool: look done", *results, "ai: Over."]
    assert lines(rig.invoke()["messages"]) == expected
    assert lines(rig.model.requests[0]) == expected[:-1]
    assert rig.ran == (["look", "deployProd", "lookLast"] if approve else ["look"])


def test_an_answer_that_comes_before_the_turn_has_parked(rig):
    @tool
    def choose() -> str:
        """Asks."""
        return steerway.current_call().ask("Which?")["text"]

    rig.build([call("look"), call("choose")], ["Over."], tools=[choose], policies={"choose": Policy("read")})
    hold = rig.hold("look")
    running = rig.start("Choose.")
    await_event(rig.session, "question.opened")
    rig.session.answer(rig.session.info()["questions"][0]["id"], text="The red one.")
    hold.release()
    assert lines(running.result(PATIENCE)["messages"])[2:] == ["tool: look done", "tool: The red one.", "ai: Over."]
    assert rig.ran == ["look"]


def test_a_stop_cuts_the_stream_and_keeps_its_text(rig):
    hold, never = Hold(), Hold()
    rig.build(["Half ", call("deploy"), hold, "more", never], ["Yes."])
    running = rig.start("Write.")
    hold.reached()
    assert rig.session.interrupt()["outcome"] == "interrupted"
    result = running.result(PATIENCE)
    assert lines(result["messages"]) == ["human: Write.", "ai: Half"]
    assert (result["steerway"]["turn"]["outcome"], rig.ran) == ("interrupted", [])
    hold.release()
    rig.model.ended.reached()

    assert lines(rig.invoke("There?")["messages"]) == ["human: Write.", "ai: Half", "human: There?", "ai: Yes."]


def test_a_stop_reports_the_real_result_of_a_blocking_tool(rig):
    @tool
    def pay() -> str:
        """Finishes in spite of the stop."""
        steerway.current_call().emit("Paying")
        assert steerway.current_call().cancelled.wait(PATIENCE)
        return "Paid."

    rig.build([call("pay"), call("deploy")], tools=[pay])
    running = rig.start("Pay.")
    await_event(rig.session, "delta", text="Paying")
    assert statuses(rig.session.interrupt()) == [("pay", "completed"), ("deploy", "not_started")]
    assert lines(running.result(PATIENCE)["messages"])[2:] == ["tool: Paid.", "tool: [not_started]"]


def test_a_stop_cancels_an_async_tool(client, session):
    hold = Hold()

    @tool
    async def wait() -> str:
        """Never ends."""
        hold.arrive()
        await asyncio.Event().wait()

    rig = Rig(client, session, is_async=True)
    rig.build([call("wait")], tools=[wait])
    running = rig.start("Wait.")
    hold.reached()
    assert session.interrupt()["calls"] == [{"id": "wait", "tool": "wait", "status": "interrupted", "check": True}]
    assert lines(running.result(PATIENCE)["messages"])[-1] == "tool: [interrupted]"


def test_an_urgent_steer_cuts_the_stream(rig):
    hold = Hold()
    rig.build(["Long ", hold, "story."], ["Short."])
    running = rig.start("Tell.")
    hold.reached()
    rig.session.send("Briefly.", urgent=True)
    assert lines(running.result(PATIENCE)["messages"]) == ["human: Tell.", "ai: Long", "human: Briefly.", "ai: Short."]
    hold.release()


def test_an_urgent_steer_goes_on_beside_a_detachable_call(rig):
    rig.build([call("deploy")], ["Not yet."], ["Now."], deploy=Policy(detachable=True))
    hold = rig.hold("deploy")
    running = rig.start("Deploy.")
    hold.reached()
    rig.session.send("Done?", urgent=True)
    await_event(rig.session, "step.replied", text="Not yet.")
    hold.release()
    assert statuses(running.result(PATIENCE)["steerway"]["turn"]) == [("deploy", "completed")]
    assert "deploy done" in rig.model.requests[2][-1].text
    assert rig.ran == ["deploy"]


def test_the_callers_stream_has_each_token_once(rig):
    rig.build(["Old."], ["Let me ", "look.", call("look")], ["New ", "answer."])
    rig.invoke("First.")
    streamed = [message.text for message, _ in rig.stream("Second.", "messages") if message.text]
    assert streamed == ["Let me ", "look.", "look done", "New ", "answer."]


def test_serve_runs_follow_ups_and_answers(own_client, rig):
    session = own_client.session("s")
    session.configure(agent="external", instructions="In euros.")
    rig = Rig(own_client, session, rig.is_async, rig.checkpointer)
    replies = [call("deploy")], ["Shipped."], [ValueError("bad key")], ["Mine."]
    rig.build(*replies, deploy=Policy(approval=True), system_prompt="Be exact.")
    steering, agent = rig.steering, rig.agent
    serving = in_thread(asyncio.run, steering.aserve(agent)) if rig.is_async else in_thread(steering.serve, agent)

    session.wait(session.send("Deploy.", id="m")["id"])
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert session.wait("m")["state"] == "completed"
    assert lines(rig.model.requests[1])[:2] == ["system: Be exact.\n\nIn euros.", "human: Deploy."]
    assert session.wait(session.send("Break.")["id"])["outcome"] == "failed"
    assert [message.text for message, _ in rig.stream("And mine?", "messages") if message.text] == ["Mine."]

    own_client.close()
    assert serving.result(PATIENCE) is None


def test_invoke_returns_what_another_worker_answered(plain):
    hold = Hold()

    def other(turn):
        for step in turn:
            step.request(lambda step: hold() or {"text": f"Theirs {step.number}."})

    plain.build()
    plain.session.send("First.")
    working = in_thread(plain.session.run, other)
    hold.reached()
    running = plain.start({"role": "user", "content": "Second.", "id": "mine"})
    await_event(plain.session, "inbox.accepted", id="mine")
    plain.session.edit("mine", mode="steer")
    hold.release()
    assert working.result(PATIENCE)["outcome"] == "completed"
    expected = ["human: First.", "ai: Theirs 1.", "human: Second.", "ai: Theirs 2."]
    assert lines(running.result(PATIENCE)["messages"]) == expected


def test_invoke_first_runs_the_turns_ahead_of_its_own(plain):
    plain.build(["One."], ["Two."])
    plain.session.send("First.")
    result = plain.invoke("Second.")
    assert lines(result["messages"]) == ["human: First.", "ai: One.", "human: Second.", "ai: Two."]
    assert result["steerway"]["turn"]["turn"] == 2


def test_a_message_to_a_paused_session_waits(plain):
    plain.build()
    plain.session.pause()
    report = plain.invoke("Later.")["steerway"]
    assert (report["turn"], report["message"]["waiting_on"]) == (None, "resume")


def test_history_that_the_caller_passes_again_is_not_doubled(plain):
    plain.build(["B."], ["D."], ["F."])
    start = [("system", "Be brief."), ("user", "Hi."), ("ai", "Hello."), ("user", "A?")]
    plain.invoke(*start)
    result = plain.invoke(*start, ("ai", "B."), ("user", "C?"))
    plain.invoke(*result["messages"], "E?")
    said = ["Be brief.", "Hi.", "Hello.", "A?", "B.", "C?", "D.", "E?"]
    assert [message.text for message in plain.model.requests[2]] == said


def test_a_redaction_reaches_the_checkpointer(client, session):
    rig = Rig(client, session, checkpointer=InMemorySaver())
    rig.build(["Noted."], ["Gone."])
    session.redact(rig.invoke("The secret.")["steerway"]["message"]["id"])
    result = rig.invoke("Again.")
    assert len(result["messages"]) == 4
    assert "secret" not in str(rig.model.requests[1]) + str(result["messages"])


def test_provider_data_comes_back_with_renamed_calls(plain):
    def reply():
        blocks = [{"type": "thinking", "signature": "s", "index": 0}, {"type": "tool_use", "id": "look", "index": 1}]
        usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
        return [AIMessageChunk(blocks, additional_kwargs={"sig": "k"}, usage_metadata=usage), call("look")]

    plain.build(reply(), reply(), ["Done."], ["Again."])
    assert plain.invoke("Look twice.")["steerway"]["turn"]["usage"] == {"input": 14, "output": 4, "cached": 0}
    plain.invoke("More.")
    again, result = plain.model.requests[3][3:5]
    assert (again.content[0]["signature"], again.additional_kwargs) == ("s", {"sig": "k"})
    assert again.content[1]["id"] == again.tool_calls[0]["id"] == result.tool_call_id != "look"


def test_an_image_reaches_the_model(plain):
    plain.build(["A dot."])
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    plain.invoke({"role": "user", "content": [{"type": "text", "text": "What?"}, image]})
    assert plain.model.requests[0][0].content[1] == {"type": "image", "base64": PNG, "mime_type": "image/png"}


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


def test_injected_arguments_are_no_change_to_a_call(rig):
    @tool
    def count(step: int, state: Annotated[dict, InjectedState], runtime: ToolRuntime, start: int = 0) -> str:
        """Counts."""
        return str(start + step * len(state["messages"]))

    rig.build([call("count", step="2", state="made up", extra=1)], ["OK."], tools=[count])
    assert lines(rig.invoke("Go.")["messages"])[2] == "tool: 4"


def test_a_redaction_frees_a_turn_that_other_middleware_blocks(plain):
    plain.build(["OK."], after=[PIIMiddleware("email", strategy="block")])
    with pytest.raises(PIIDetectionError):
        plain.invoke({"role": "user", "content": "al@example.com", "id": "m"})
    plain.session.redact("m")
    assert plain.invoke()["steerway"]["turn"]["outcome"] == "completed"


def test_the_input_of_a_failed_turn_is_not_sent_again(plain):
    plain.build([ValueError("bad key")], ["OK."])
    with pytest.raises(ValueError, match="bad key"):
        plain.invoke("q0")
    plain.invoke("q0", "q1")
    assert lines(plain.model.requests[1]) == ["human: q0", "human: q1"]


def test_an_image_by_url_is_refused_by_name(plain):
    plain.build()
    with pytest.raises(ValueError, match="by its URL"):
        plain.invoke({"role": "user", "content": [{"type": "image", "url": "http://127.0.0.1/a.png"}]})


def test_model_errors_are_retried_or_raised(plain):
    plain.build([ModelRateLimitError("slow down")], ["At last."], [ValueError("bad key")])
    assert lines(plain.invoke("Go.")["messages"]) == ["human: Go.", "ai: At last."]
    with pytest.raises(ValueError, match="bad key"):
        plain.invoke("Again.")
    assert plain.session.turn(2)["reason"] == "ValueError: bad key"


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


def test_a_replayed_checkpoint_runs_nothing_twice(client, session):
    rig = Rig(client, session, checkpointer=InMemorySaver())
    rig.build([call("deploy")], ["Shipped."])
    expected = lines(rig.invoke("Deploy.")["messages"])
    for before in list(rig.agent.get_state_history(rig.config)):
        if before.next in [("tools",), ("model",)]:
            assert lines(rig.agent.invoke(None, before.config)["messages"]) == expected
    assert rig.ran == ["deploy"]


def test_the_next_invocation_goes_on_after_the_recursion_limit(plain):
    plain.build([call("deploy")], ["Shipped."])
    with pytest.raises(GraphRecursionError):
        plain.invoke("Deploy.", recursion_limit=4)
    assert plain.invoke()["steerway"]["turn"]["text"] == "Shipped."
    assert plain.ran == ["deploy"]


def test_cancelling_ainvoke_gives_the_turn_back(client, session):
    rig, hold = Rig(client, session), Hold()
    rig.build([hold], ["Second try."])

    async def main():
        task = asyncio.create_task(rig.agent.ainvoke({"messages": ["Go."]}, rig.config))
        await asyncio.to_thread(hold.reached)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert await_event(session, "lease.ended")["reason"] == "released"
    assert lines(rig.invoke()["messages"]) == ["human: Go.", "ai: Second try."]


def test_a_scoped_token_with_a_configured_agent(binary, tmp_path):
    config = tmp_path / "steerway.yaml"
    config.write_text("agents:\n  billing:\n    loop: external\n")
    with Server(binary, tmp_path, "--config", config) as server, steerway.Client(server.url, TOKEN) as owner:
        token = owner.create_token("worker", ["work", "inspect", "send"])["token"]
        with steerway.Client(server.url, token) as client:
            steering = SteerwayMiddleware(agent="billing", client=client)
            agent = create_agent(Scripted(["Invoked."], ["Served."]), middleware=[steering])
            assert agent.invoke({"messages": ["Hi."]})["messages"][-1].text == "Invoked."
            serving = in_thread(steering.serve, agent)
            new = owner.session("new")
            assert new.turn(new.wait(new.send("Hi.")["id"])["turn"])["text"] == "Served."
        serving.result(PATIENCE)


def test_mistakes_in_setting_up_are_named(client):
    def invoke(policies, thread):
        def deploy() -> None:
            """Deploys."""

        agent = create_agent(Scripted(["Hi."]), [deploy], middleware=[SteerwayMiddleware(policies, client=client)])
        return agent.invoke({"messages": ["Go."]}, {"configurable": {"thread_id": thread}})

    with pytest.raises(ValueError, match="deplyo"):
        invoke({"deplyo": Policy(approval=True)}, uuid.uuid4())
    with pytest.raises(ValueError, match="not an effect"):
        Policy("harmless")
    built_in = client.session(uuid.uuid4().hex)
    built_in.configure()
    with pytest.raises(ValueError, match="belongs to the agent 'default'"):
        invoke({}, built_in.id)
    assert built_in.info()["turn"] == 0
    assert client.session(invoke({}, None)["steerway"]["session"]).turn(1)["text"] == "Hi."
