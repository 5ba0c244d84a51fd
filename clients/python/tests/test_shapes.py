"""Loops that are not "model, tools, repeat"."""

import asyncio
import re
import threading
from pathlib import Path

import pytest
from support import PATIENCE, TOKEN, Hold, await_event, dying_after, in_thread, statuses

from steerway import AsyncClient, Cancelled, ConflictError

MAIL = {"id": "mail", "tool": "send_mail", "input": {"to": "ann"}}


def echo(step):
    return {"text": step.history[-1]["text"]}


def test_a_turn_ends_with_an_output_but_not_over_an_unread_steer(session):
    ends = []

    def loop(turn):
        for step in turn:
            if step.number == 1:
                session.steer("In euros.")
            ends.append(turn.end({"read": step.history[-1]["text"]}))

    session.send("Add it up.")
    session.followup("This has a turn of its own.")
    turn = session.run(loop)
    assert (ends, turn["turn"], turn["output"]) == ([False, True], 1, {"read": "In euros."})


def test_a_turn_goes_on_after_a_reply_with_no_call(session):
    def loop(turn):
        for step in turn:
            step.request(echo)
            if step.number == 1:
                step.continue_turn("That is not JSON.")

    session.send("Go.")
    assert "That is not JSON." in session.run(loop)["last"]


def test_effects_run_once_across_an_approval_and_the_state_comes_back(server, session):
    ran, states = [], []

    async def tool(call):
        ran.append(call.input["to"])
        return f"sent {len(ran)}"

    async def loop(turn):
        async for _ in turn:
            states.append(turn.state)
            await turn.save_state({"runs": len(states)})
            first, _ = await asyncio.gather(turn.run_effect(MAIL, tool), turn.run_effect(MAIL, tool))
            copy = {**MAIL, "id": "copy", "input": {"to": f"bob{len(states)}"}, "approval": True}
            second = await turn.run_effect(copy, tool)
            if second.status == "pending" or await turn.end([first.output, second.output]):
                return

    async def run():
        async with AsyncClient(server.url, TOKEN) as client:
            return await client.session(session.id).run(loop)

    session.send("Tell them.")
    assert (asyncio.run(run())["outcome"], ran) == (None, ["ann"])
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert asyncio.run(run())["output"] == ["sent 1", "sent 2"]
    assert (ran, states) == (["ann", "bob1"], [None, {"runs": 1}])


def test_an_effect_waits_for_its_approval_while_a_detached_call_keeps_the_turn_from_being_parked(session):
    sent = threading.Event()

    def build(call):
        session.send("Mail them now.", mode="steer", urgent=True)
        await_event(session, "question.opened")
        session.answer(session.info()["questions"][0]["id"], approve=True)
        assert sent.wait(PATIENCE)
        return "Built."

    def loop(turn):
        for step in turn:
            step.request(lambda step: {"calls": [{"tool": "build"}]} if step.number == 1 else {"text": "Done."})
            step.run(build, detachable=["build"])
            if step.number == 2:
                status, _ = turn.run_effect({**MAIL, "approval": True}, lambda call: "sent")
                if status == "pending":
                    return
                sent.set()

    session.send("Go.")
    turn = session.run(loop)
    assert (turn["outcome"], [call["status"] for call in turn["calls"]]) == ("completed", ["completed", "completed"])


def test_an_effect_waits_until_the_model_has_read_a_steer(session):
    def loop(turn):
        for step in turn:
            step.request(echo)
            if step.number == 1:
                session.steer("Be kind.")
            turn.run_effect(MAIL, lambda _: "sent")

    session.send("Go.")
    assert statuses(session.run(loop)) == [("send_mail", "skipped"), ("send_mail", "completed")]


def test_a_stop_reaches_an_effect(session):
    running = Hold()

    def tool(call):
        running.arrive()
        assert call.cancelled.wait(PATIENCE)
        raise Cancelled

    def loop(turn):
        for _ in turn:
            turn.run_effect(MAIL, tool)
            turn.save_state("late")
            if turn.end("Sent."):
                return

    session.send("Go.")
    run = in_thread(session.run, loop)
    running.reached()
    session.interrupt()
    turn = run.result(PATIENCE)
    assert (turn["outcome"], turn["text"], statuses(turn)) == ("interrupted", "", [("send_mail", "interrupted")])


def test_calls_are_run_or_refused_one_at_a_time(session):
    results = []
    calls = [{"id": "a", "tool": "nope"}, {"id": "b", "tool": "look"}, {"id": "c", "tool": "pay", "approval": True}]

    def loop(turn):
        for step in turn:
            step.request(lambda _: {"calls": calls})
            with pytest.raises(ValueError, match="has no call 'z'"):
                step.run_call("z", str)
            step.refuse(step.calls[0]["id"], "There is no such tool.")
            results.extend(step.run_call(call["id"], lambda call: call.tool) for call in step.calls)

    session.send("Go.")
    assert session.run(loop)["outcome"] is None
    assert results[:2] == [("failed", "[failed]\nThere is no such tool."), ("completed", "look")]
    assert results[2].status == "pending"


def test_ending_a_turn_before_its_calls_fails_it(session):
    def loop(turn):
        for step in turn:
            step.request(lambda _: {"calls": [{"id": "a", "tool": "look"}]})
            turn.end()

    session.send("Go.")
    with pytest.raises(ConflictError, match="has no result yet"):
        session.run(loop)
    assert session.turn(1)["outcome"] == "failed"


def test_a_forgotten_effect_fails_the_turn(session):
    session.send("Go.")
    session.run(lambda turn: [turn.run_effect({**MAIL, "approval": True}, str) for _ in turn])
    session.answer(session.info()["questions"][0]["id"], approve=True)
    with pytest.raises(RuntimeError, match="the effect 'mail'"):
        session.run(lambda turn: [step.request(echo) for step in turn])


def test_serve_goes_on_after_a_loop_that_ends_its_turn_and_returns(own_client, caplog):
    def loop(turn):
        turn.end([entry["text"] for entry in next(iter(turn)).history if entry["role"] == "user"][-1])

    session = own_client.session("s")
    session.configure(agent="external")
    serving = in_thread(own_client.serve, loop, concurrency=1)
    session.followup("One.")
    session.followup("Two.")
    await_event(session, "turn.ended", turn=2)
    assert [session.turn(number)["text"] for number in (1, 2)] == ["One.", "Two."]
    own_client.close()
    serving.result(PATIENCE)
    assert "failed" not in caplog.text


def test_the_readmes_drafting_loop_mails_its_draft_though_its_first_worker_dies(session, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.DOTALL)
    sent = []
    scope = {"write": lambda _: "Dear Ann", "send_mail": lambda input, _: sent.append(input) or "sent"}
    exec(next(block for block in blocks if "def draft(" in block), scope)

    session.send("Write to Ann.")
    with dying_after("reply", monkeypatch):
        assert session.run(scope["loop"])["outcome"] is None
    session.answer(session.info()["questions"][0]["id"], approve=True)
    assert (session.run(scope["loop"])["output"], sent) == ({"sent": True}, [{"text": "Dear Ann"}])
