"""The behaviours that every adapter has. docs/frameworks.md shows the first six as a table."""

import os
import subprocess
import sys

import adapters
import pytest
from adapters import ADAPTERS, POLICIES, call
from support import PATIENCE, Hold, await_event, statuses

from steerway import Policy, current_call


@pytest.fixture(params=ADAPTERS)
def make(request, server, session):
    session.send("Go.")
    return lambda *replies: ADAPTERS[request.param](server.url, session.id, *replies)


def test_a_steer_mid_loop_reaches_the_next_request(make, session):
    agent = make([call("look")], ["Done."])
    looking = agent.hold("look")
    run = agent.start()
    looking.reached()
    session.steer("Use staging.")
    looking.release()
    assert run.result(PATIENCE)["text"] == "Done."
    assert agent.requests == [["Go."], ["Go.", "look done", "Use staging."]]


def test_a_late_steer_gets_one_more_request_in_the_same_turn(make, session):
    agent = make(["Five dollars.", answering := Hold()], ["Four euros."])
    run = agent.start()
    answering.reached()
    session.steer("In euros.")
    answering.release()
    turn = run.result(PATIENCE)
    assert (turn["turn"], turn["outcome"], turn["text"]) == (1, "completed", "Five dollars.\n\nFour euros.")
    assert agent.requests[1] == ["Go.", "Five dollars.", "In euros."]


def test_the_gate_skips_the_unsafe_one_of_parallel_calls(make, session):
    agent = make([call("look"), call("deploy")], ["I held off."])
    looking = agent.hold("look")
    run = agent.start()
    looking.reached()
    session.steer("Do not deploy.")
    looking.release()
    assert statuses(run.result(PATIENCE)) == [("look", "completed"), ("deploy", "skipped")]
    assert (agent.ran, agent.requests[1][-1]) == (["look"], "Do not deploy.")
    assert "[skipped]" in agent.requests[1][-2]


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_approval_survives_a_restart_of_server_and_worker(name, own_server, own_client):
    session = own_client.session("s")
    session.configure(agent="external")
    session.send("Go.")
    before = ADAPTERS[name](own_server.url, "s", [call("deploy"), call("pay"), call("look")])
    assert (before.run()["outcome"], before.ran) == (None, ["deploy"])
    own_server.kill()
    own_server.start()
    session.answer(session.info()["questions"][0]["id"], approve=True)
    after = ADAPTERS[name](own_server.url, "s", ["Paid."])
    assert (after.run()["text"], after.ran) == ("Paid.", ["pay", "look"])
    assert after.requests == [["Go.", "deploy done", "pay done", "look done"]]


@pytest.mark.parametrize("during", ["reply", "call"])
def test_a_stop_ends_the_turn_at_once(make, session, during):
    hold = Hold()
    agent = make(["So far", hold] if during == "reply" else [call("deploy"), call("deploy", "again")])
    agent.holds["deploy"] = hold
    run = agent.start()
    hold.reached()
    if during == "reply":
        await_event(session, "delta")
    session.interrupt()
    turn = run.result(PATIENCE)
    expected = ("So far", []) if during == "reply" else ("", [("deploy", "interrupted"), ("deploy", "not_started")])
    assert (turn["outcome"], turn["text"], statuses(turn)) == ("interrupted", *expected)


def test_nothing_runs_twice_after_a_worker_is_killed_mid_call(make, server, session):
    agent = make(["Please check."])
    command = [sys.executable, adapters.__file__, type(agent).__name__, server.url, session.id]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as worker:
        try:
            lease = worker.stdout.readline().strip()
            assert worker.stdout.readline() == "look deploy\n"
        finally:
            worker.kill()
    session.steer("Did it work?")
    server.expire(lease)
    turn = agent.run()
    assert (turn["outcome"], agent.ran) == ("completed", [])
    assert statuses(turn) == [("look", "completed"), ("deploy", "unknown"), ("deploy", "not_started")]


def test_an_urgent_steer_cuts_the_reply(make, session):
    agent = make(["So far", answering := Hold()], ["Changed."])
    run = agent.start()
    answering.reached()
    await_event(session, "delta")
    session.send("Not that.", urgent=True)
    assert run.result(PATIENCE)["last"] == "Changed."
    assert (agent.requests[1][:2], agent.requests[1][-1]) == (["Go.", "So far"], "Not that.")


@pytest.mark.parametrize("make", ["LangChain", "OpenAIAgents", "PydanticAI"], indirect=True)
def test_an_urgent_steer_detaches_a_call(make, session, monkeypatch):
    monkeypatch.setitem(POLICIES, "deploy", Policy(detachable=True))
    agent = make([call("deploy")], ["It is under way."], ["It is done."])
    deploying = agent.hold("deploy")
    run = agent.start()
    deploying.reached()
    session.send("How is it going?", urgent=True)
    await_event(session, "step.replied", step=2)
    deploying.release()
    turn = run.result(PATIENCE)
    assert (turn["last"], statuses(turn), agent.ran) == ("It is done.", [("deploy", "completed")], ["deploy"])


def test_bad_calls_fail_and_hold_up_no_other(make):
    agent = make([call("nope"), call("look", times="many"), call("deploy")], ["Done."])
    assert statuses(agent.run()) == [("nope", "failed"), ("look", "failed"), ("deploy", "completed")]
    assert agent.ran == ["deploy"]


def test_a_second_turn_has_the_history_and_the_instructions(make, session):
    agent = make([call("look")], ["One."], [call("look")], ["Two."])
    agent.run()
    session.configure(instructions="Be brief.")
    session.send("Again.")
    assert (agent.run()["text"], agent.ran) == ("Two.", ["look", "look"])
    assert agent.requests[-1] == ["Be brief.", "Go.", "look done", "One.", "Again.", "look done"]


def test_a_rewind_takes_messages_from_the_model_and_says_what_stands(make, session):
    agent = make(["One."], [call("deploy")], [call("pay")], ["Three."])
    agent.run()
    second = session.send("Deploy, then pay.")["id"]
    assert agent.run()["outcome"] is None
    report = session.rewind(second, message="Do neither.")
    assert statuses({"calls": report["stands"]}) == [("deploy", "completed")]
    assert (agent.run()["text"], agent.ran) == ("Three.", ["deploy"])
    *kept, notice, instead = agent.requests[-1]
    assert (kept, "deploy" in notice, instead) == (["Go.", "One."], True, "Do neither.")


def test_a_tool_asks_a_person_and_defers_its_result(make, session):
    keys = []

    async def deploy() -> str:
        """Deploys."""
        where = current_call().ask("Where?")["text"]
        keys.append(current_call().key)
        return current_call().defer(f"Deploying to {where}.")

    agent = make([call("deploy")], ["Under way."], ["It is up."])
    agent.tools[1] = deploy
    assert agent.run()["outcome"] is None
    session.answer(session.info()["questions"][0]["id"], text="staging")
    assert (agent.run()["text"], "Deploying to staging." in agent.requests[1][-1]) == ("Under way.", True)
    (key,) = keys
    session.complete(key, "Deployed.")
    assert (agent.run()["text"], "Deployed." in agent.requests[2][-1]) == ("It is up.", True)


def test_a_steer_cuts_a_reply_that_has_begun_an_unsafe_call(make, session):
    agent = make(["Deploying.", call("deploy"), writing := Hold()], ["I held off."])
    run = agent.start()
    writing.reached()
    session.steer("Do not deploy.")
    assert (run.result(PATIENCE)["text"], agent.ran) == ("I held off.", [])


def test_a_model_that_raises_fails_the_turn(make, session):
    with pytest.raises(Exception, match="no such model"):
        make([ValueError("no such model")]).run()
    assert session.turn(1)["outcome"] == "failed"


@pytest.mark.parametrize("make", ["LangChain", "LangGraph"], indirect=True)
@pytest.mark.parametrize(
    ("returned", "text"),
    [
        (["12", "34"], '["12", "34"]'),
        ([{"type": "text", "text": "12"}, {"type": "text", "text": "34"}], "12\n34"),
        ([{"type": "file", "path": "a.txt"}], '{"type": "file", "path": "a.txt"}'),
        ([{"type": "text", "text": "See:"}, {"type": "file", "base64": "YQ=="}], "See:\n[file left out]"),
    ],
)
def test_a_result_that_is_a_list_keeps_its_items_apart(make, session, returned, text):
    async def look():
        """Looks."""
        return returned

    agent = make([call("look")], ["One."], ["Two."])
    agent.tools[0] = look
    agent.run()
    session.send("Again.")
    agent.run()
    assert agent.requests[-1] == ["Go.", text, "One.", "Again."]
