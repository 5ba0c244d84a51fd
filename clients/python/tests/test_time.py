"""Scheduled messages, notifies, deadlines, deferred calls and retries."""

from datetime import datetime, timedelta, timezone

import pytest
from langchain.tools import tool
from langchain_core.messages import ToolMessage
from scripted import call
from support import PATIENCE, TOKEN, Hold, await_event, in_thread, statuses
from test_worker import calling, loop_of

import steerway
from steerway.langchain import Policy

echo = loop_of(lambda step: {"text": step.history[-1]["text"]})


def test_a_scheduled_message_waits_until_it_is_brought_forward(session):
    at = (datetime.now(timezone(timedelta(hours=-7))) + timedelta(days=2)).replace(microsecond=0)
    message = session.send("Check back.", deliver_at=at)
    assert (message["waiting_on"], datetime.fromisoformat(message["deliver_at"])) == ("time", at)
    later = session.edit(message["id"], delay=timedelta(days=3))
    assert datetime.fromisoformat(later["deliver_at"]) > at
    assert session.run(echo) is None

    session.edit(message["id"], delay=0)
    await_event(session, "turn.started")
    assert session.run(echo)["text"] == "Check back."


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ({"deliver_at": datetime(2030, 1, 31, 9)}, "no time zone"),
        ({"deliver_at": "2030-01-31T09:00:00"}, "with a zone"),
        ({"delay": timedelta(seconds=-1)}, "delay"),
        ({"delay": timedelta(days=400)}, "delay"),
        ({"delay": float("nan")}, "JSON"),
    ],
)
def test_a_bad_time_is_refused_with_its_cause(session, time, cause):
    pending = session.send("Later.", delay=3600)
    with pytest.raises(steerway.InvalidError, match=cause):
        session.send("Never.", **time)
    with pytest.raises(steerway.InvalidError, match=cause):
        session.edit(pending["id"], **time)
    assert session.info()["inbox"] == [pending]


def test_debounced_messages_share_a_turn(session):
    session.pause()
    messages = [session.send(text, debounce=timedelta(milliseconds=50)) for text in ("Hi.", "Anyone?")]
    session.resume()
    await_event(session, "turn.started")
    session.run(echo)
    assert [(m["debounce"], session.receipt(m["id"])["turn"]) for m in messages] == [(0.05, 1), (0.05, 1)]


def test_a_notify_needs_only_its_scope_and_comes_once_as_data(server, client, session):
    with steerway.Client(server.url, client.create_token("bank", ["notify"])["token"]) as bank:
        for _ in range(2):
            bank.session(session.id).notify("Paid.", id="evt-1")
    text = session.run(echo)["text"]
    assert text.startswith('[A notification came from "bank"')
    assert text.endswith('"Paid."')
    assert session.info()["inbox"] == []


def test_a_failed_turn_is_retried_once(session):
    session.send("Go.")
    with pytest.raises(ZeroDivisionError):
        session.run(loop_of(lambda _: 1 / 0))
    assert [session.retry(id="again")["turn"] for _ in range(2)] == [2, 2]
    assert session.run(echo)["outcome"] == "completed"
    with pytest.raises(steerway.ConflictError, match="nothing_to_retry"):
        session.retry()


@pytest.mark.parametrize("timeout", [None, timedelta(days=3), 1e12])
def test_a_deferred_call_gets_its_result_once(session, timeout):
    session.send("Go.")
    report = session.run(loop_of(calling({"tool": "pay"}), lambda call: call.defer("Sent.", timeout=timeout)))
    assert (report["outcome"], statuses(report)) == ("completed", [("pay", "deferred")])
    [deferred] = session.info()["deferred"]
    assert (deferred["note"], "expires" in deferred) == ("Sent.", timeout is not None)

    assert len({session.complete(deferred["key"], "No funds.", status="failed")["id"] for _ in range(2)}) == 1
    with pytest.raises(steerway.ConflictError, match="already_answered"):
        session.complete(deferred["key"], "Paid.")
    with pytest.raises(steerway.NotFoundError):
        session.complete("no-such-key")
    assert session.run(echo)["text"].endswith('"No funds."')
    assert statuses(session.turn(1)) == [("pay", "failed")]


def test_a_deferred_call_times_out_even_if_its_deadline_has_passed(session):
    session.send("Go.")
    session.run(loop_of(calling({"tool": "pay"}), lambda call: call.defer("Sent.", timeout=-1)))
    assert await_event(session, "call.resolved")["status"] == "unknown"


def test_a_tool_that_raises_after_deferring_has_failed(session):
    session.send("Go.")
    report = session.run(loop_of(calling({"tool": "pay"}), lambda call: call.defer("Sent.") + 1))
    assert statuses(report) == [("pay", "failed")]


def test_a_stop_leaves_a_call_deferred(server, session):
    deferred = Hold()

    def pay(call):
        call.defer("Sent.")
        deferred.arrive()
        call.cancelled.wait(PATIENCE)
        raise steerway.Cancelled

    session.send("Go.")
    running = in_thread(session.run, loop_of(calling({"tool": "pay"}), pay))
    deferred.reached()
    with steerway.Client(server.url, TOKEN) as other:
        assert statuses(other.session(session.id).interrupt()) == [("pay", "deferred")]
    running.result(PATIENCE)


def test_a_question_expires(session):
    loop = loop_of(calling({"tool": "ask"}), lambda call: call.ask("Which?", timeout=timedelta(milliseconds=10)))
    session.send("Go.")
    session.run(loop)
    assert await_event(session, "question.closed")["resolution"] == "expired"
    assert statuses(session.run(loop)) == [("ask", "expired")]


def test_a_langchain_tool_defers(rig):
    @tool(description="pay")
    def pay() -> str:
        return steerway.current_call().defer("Sent.", timeout=3600)

    rig.build([call("pay")], ["On its way."], ["It has arrived."], tools=[pay], policies={"pay": Policy()})
    assert statuses(rig.invoke("Pay.")["steerway"]["turn"]) == [("pay", "deferred")]
    [note] = [message for message in rig.model.requests[1] if isinstance(message, ToolMessage)]
    assert (note.status, "Sent." in note.text, "has not ended" in note.text) == ("success", True, True)

    rig.session.complete(rig.session.info()["deferred"][0]["key"], "Paid.")
    assert rig.invoke()["steerway"]["turn"]["text"] == "It has arrived."
    result = rig.model.requests[2][-1]
    assert (result.response_metadata["steerway"]["role"], result.text.endswith('"Paid."')) == ("notice", True)


def test_a_langchain_tools_approval_expires(plain):
    plain.build([call("deploy")], ["Nobody answered."], deploy=Policy(approval=True, question_timeout=0.01))
    plain.invoke("Deploy.")
    await_event(plain.session, "question.closed")
    assert (statuses(plain.invoke()["steerway"]["turn"]), plain.ran) == ([("deploy", "expired")], [])
    with pytest.raises(ValueError, match="negative"):
        Policy(question_timeout=-1)
