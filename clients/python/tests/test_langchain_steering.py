"""Steers, the gate, questions and stops."""

import asyncio

import pytest
from langchain.tools import tool
from rig import Rig
from scripted import call, lines
from support import PATIENCE, Hold, await_event, statuses

import steerway
from steerway.langchain import Policy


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


def test_an_early_answer_reaches_a_tool_that_returns_directly(plain):
    @tool(return_direct=True)
    def choose() -> str:
        """Asks."""
        return steerway.current_call().ask("Which?")["text"]

    @tool(return_direct=True)
    def answer() -> str:
        """Keeps the turn from parking until the answer is in."""
        await_event(plain.session, "question.opened")
        plain.session.answer(plain.session.info()["questions"][0]["id"], text="The red one.")
        return "Answered."

    reads = {"choose": Policy("read"), "answer": Policy("read")}
    plain.build([call("answer"), call("choose")], ["Not asked."], tools=[choose, answer], policies=reads)
    assert lines(plain.invoke("Choose.")["messages"])[2:4] == ["tool: Answered.", "tool: The red one."]
    assert len(plain.model.requests) == 1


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
