"""A correction counts: cut replies, approvals, the turn's answer, and calls that would begin late."""

import aiohttp
import pytest
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain.tools import tool
from scripted import call, lines
from support import PATIENCE, Hold, await_event, in_thread, statuses
from test_worker import calling, loop_of

import steerway
from steerway._http import Connections
from steerway.langchain import Policy


def test_a_steer_cuts_a_batch_and_the_whole_read_ahead_of_it_runs(session):
    writing, ran = Hold(), []

    def model(step):
        if step.number > 1:
            return {"text": step.history[-1]["text"]}
        step.emit("Editing.")
        step.emit_call(0, {"id": "look", "tool": "look", "input": {"at": "a"}, "effect": "read"})
        step.emit_call(1, {"id": "edit", "tool": "edit", "input": {"at": "a"}, "effect": "write"})
        step.emit_input(2, "move", '{"at": "b', effect="write")
        writing()
        return {}

    session.send("Go.")
    running = in_thread(session.run, loop_of(model, lambda call: ran.append((call.tool, call.input))))
    await_event(session, "call.delta", index=2, tool="move")
    session.steer("Leave b.")
    report = running.result(PATIENCE)
    writing.release()

    reply = await_event(session, "step.replied")
    assert (reply["cut"], reply["text"], reply["begun"]) == ("steer", "Editing.", ["edit", "move"])
    assert (ran, statuses(report), report["text"]) == ([("look", {"at": "a"})], [("look", "completed")], "Leave b.")


def test_instructions_change_within_a_turn(session):
    given = []

    def loop(turn):
        for step in turn:
            given.append(turn.instructions)
            step.request(lambda step: calling({"tool": "a"})(step) if step.number < 3 else {"text": "Done."})
            step.run(lambda _: "")
            if step.number == 1:
                session.configure(instructions="Never push.")

    session.configure(instructions="Be brief.")
    session.send("Go.")
    session.run(loop)
    assert given == ["Be brief.", "Never push."]


@pytest.mark.parametrize("seen", [True, False])
def test_an_approval_overrides_only_the_steers_that_were_seen(session, seen):
    loop = loop_of(calling({"tool": "pay", "approval": True}), lambda _: "paid")
    session.send("Go.")
    session.run(loop)
    before = session.info()
    session.send("I will keep it.", mode="steer", sender="customer")
    after = session.info()
    (question,) = after["questions"]
    assert [steer["text"] for steer in question["steers"]] == ["I will keep it."]

    session.answer(question["id"], approve=True, seen=(after if seen else before)["seq"])
    assert statuses(session.run(loop)) == [("pay", "completed" if seen else "skipped")]


@pytest.mark.parametrize(("steered", "status"), [(True, "not_started"), (False, "completed")])
def test_a_start_whose_answer_was_lost_does_not_run_over_a_steer(own_server, own_client, monkeypatch, steered, status):
    send, lost, ran = Connections.send, [], []
    session = own_client.session("s")

    async def losing(self, method, path, *rest):
        response = await send(self, method, path, *rest)
        if path.endswith("/start") and not lost:
            lost.append((await response.json())["run"])
            if steered:
                await session._twin.steer("Don't pay.")
            raise aiohttp.ServerDisconnectedError
        return response

    monkeypatch.setattr(Connections, "send", losing)
    session.configure(agent="external")
    session.send("Go.")
    token = own_client.create_token(name="worker", scopes=["work"])["token"]
    with steerway.Client(own_server.url, token) as worker:
        in_thread(worker.serve, loop_of(calling({"tool": "pay"}), lambda call: ran.append(call.tool)))
        await_event(session, "turn.ended")
    assert (lost, statuses(session.turn(1))) == ([True], [("pay", status)])
    assert ran == (["pay"] if status == "completed" else [])


@pytest.mark.parametrize("shows", [True, False])
def test_an_approval_says_why_and_a_stopped_tool_keeps_its_answer_unless_it_shows_it(plain, shows):
    @tool(description="pay")
    def pay() -> str:
        steerway.current_call().ask("Which account?")
        return steerway.current_call().ask("Are you sure?")["text"]

    policy = Policy(approval=True, approval_text="It moves money.", shows_answers=shows)
    plain.build([call("pay")], tools=[pay], policies={"pay": policy})
    plain.invoke("Pay.")
    [approval] = plain.session.info()["questions"]
    assert approval["text"] == "It moves money."
    plain.session.answer(approval["id"], approve=True)
    plain.invoke()
    plain.session.answer(plain.session.info()["questions"][0]["id"], text="the blue one")
    plain.invoke()
    plain.session.interrupt()
    [result] = [entry for entry in plain.session.transcript()["entries"] if entry["role"] == "tool"]
    assert ("the blue one" in result["text"]) == shows


def test_langchain_streams_its_calls_and_a_steer_cuts_them(rig):
    writing = Hold()
    unfinished = {"name": "deploy", "id": "b", "args": '{"what": "B'}
    batch = ["On it.", call("look", what="A"), call("deploy", what="A"), unfinished, writing]
    rig.build(batch, ["Stopped."], deploy=Policy("write"))
    running = rig.start("Deploy.")
    await_event(rig.session, "call.delta", index=2, tool="deploy")
    rig.session.steer("Stop.")
    result = running.result(PATIENCE)
    writing.release()

    assert lines(rig.model.requests[1]) == ["human: Deploy.", "ai: On it. look()", "tool: look done", "human: Stop."]
    assert any("deploy" in message.text for message in rig.model.requests[1][3:])
    assert (rig.ran, result["steerway"]["turn"]["text"]) == (["lookA"], "Stopped.")


def test_a_call_that_a_cut_keeps_still_needs_its_approval(plain):
    writing = Hold()
    plain.build([call("look"), call("deploy"), writing], policies={"look": Policy("read", approval=True)})
    running = plain.start("Deploy.")
    await_event(plain.session, "call.delta", index=1)
    plain.session.steer("Stop.")
    questions = running.result(PATIENCE)["steerway"]["questions"]
    writing.release()
    assert ([question["tool"] for question in questions], plain.ran) == (["look"], [])


def test_an_approval_stands_until_it_is_cleared_and_its_reason_reaches_the_model(rig):
    session = rig.session
    rig.build(*[[call("deploy", what="A")]] * 2, ["Done."], deploy=Policy(approval=True, offers_always=True))
    (question,) = rig.invoke("Deploy.")["steerway"]["questions"]
    assert question["offers_always"]
    session.answer(question["id"], approve=True, always=True, reason="but never push")
    assert rig.invoke()["steerway"]["turn"]["outcome"] == "completed"
    assert rig.ran == ["deployA", "deployA"]
    assert "but never push" in rig.model.requests[1][-1].text

    (approval,) = session.info()["approvals"]
    assert (approval["tool"], approval["input"]) == ("deploy", {"what": "A"})
    if rig.is_async:
        session.clear_approval(approval["id"])
    else:
        session.clear_approvals()
    assert session.info().get("approvals", []) == []


def test_a_tool_that_returns_directly_gives_way_to_the_reason_of_its_approval(plain):
    pay = tool("pay", description="pay", return_direct=True)(lambda: "paid")
    plain.build([call("pay")], ["Paid, Ana."], tools=[pay], policies={"pay": Policy(approval=True)})
    (question,) = plain.invoke("Pay.")["steerway"]["questions"]
    plain.session.answer(question["id"], approve=True, reason="then tell Ana")
    assert plain.invoke()["steerway"]["turn"]["text"] == "Paid, Ana."
    assert "then tell Ana" in plain.model.requests[1][-1].text


def test_a_late_message_adds_to_the_answer_and_new_instructions_apply(plain):
    answering = Hold()
    plain.build(["The review.", answering], ["Noted."])
    running = plain.start("Review.")
    answering.reached()
    plain.session.inject("CI is green.")
    plain.session.configure(instructions="Never push.")
    answering.release()
    turn = running.result(PATIENCE)["steerway"]["turn"]
    assert (turn["text"], turn["last"]) == ("The review.\n\nNoted.", "Noted.")
    assert lines(plain.model.requests[1])[0] == "system: Never push."


@pytest.mark.parametrize("steered", [True, False])
def test_a_call_that_other_middleware_holds_back_does_not_begin_over_a_steer(plain, monkeypatch, steered):
    @wrap_tool_call
    def slow(request, handler):
        if steered:
            plain.session.steer("Stop.")
        return handler(request)

    monkeypatch.setattr("steerway.langchain._late._FRESH_FOR", 0)
    plain.build([call("deploy")], ["Done."], after=[slow])
    turn = plain.invoke("Deploy.")["steerway"]["turn"]
    assert statuses(turn) == [("deploy", "not_started" if steered else "completed")]
    assert plain.ran == ([] if steered else ["deploy"])


def test_an_idempotent_call_is_not_retried_over_a_steer(rig):
    attempts = []

    @tool(description="pay")
    def pay() -> str:
        attempts.append(rig.session.steer("Don't pay."))
        raise ConnectionError

    retry = ToolRetryMiddleware(initial_delay=0)
    rig.build([call("pay")], ["I won't."], tools=[pay], policies={"pay": Policy("idempotent")}, after=[retry])
    assert statuses(rig.invoke("Pay.")["steerway"]["turn"]) == [("pay", "failed")]
    assert len(attempts) == 1
