import asyncio
import json

import pytest
from support import PATIENCE, TOKEN, Hold, await_event, in_thread, statuses

import steerway
from steerway._http import Connections
from steerway._lease import Lease


def calling(*calls):
    """A model that makes these calls, and then repeats the last thing that it was told."""

    def model(step):
        if step.number > 1:
            return {"text": step.history[-1]["text"]}
        return {"calls": [{"id": call["tool"], "input": {}, **call} for call in calls]}

    return model


def loop_of(model, tool=None, **options):
    def loop(turn):
        for step in turn:
            step.request(model)
            step.run(tool, **options)

    return loop


def test_heartbeats_go_on_through_a_call_that_outlasts_the_lease(session, monkeypatch):
    """The worker is only told that its lease is short, since a busy machine could let a short one run out."""
    ttl, send, begin = 0.75, Connections.send, Lease.__init__
    running, outlasted, waits = Hold(), Hold(), []

    async def noting(self, method, path, query, content, wait):
        during = running.released
        response = await send(self, method, path, query, content, wait)
        if during and path.endswith("/heartbeat") and response.ok:
            waits.append(json.loads(content)["wait"])
            if sum(waits) > ttl:
                outlasted.release()
        return response

    def slow(call):
        running.release()
        outlasted()
        return f"cancelled: {call.cancelled.is_set()}"

    monkeypatch.setattr(Connections, "send", noting)
    monkeypatch.setattr(Lease, "__init__", lambda self, transport, id, _: begin(self, transport, id, ttl))
    session.send("Go.")
    report = session.run(loop_of(calling({"tool": "slow"}), slow))
    assert (report["outcome"], report["text"], set(waits)) == ("completed", "cancelled: False", {ttl / 3})


def test_a_tool_is_told_its_session(session):
    session.configure(metadata={"tenant": "acme"}, workspace="acme/site")
    session.send("Go.")
    loop = loop_of(calling({"tool": "who"}), lambda call: f"{call.session} {call.metadata['tenant']} {call.workspace}")
    assert session.run(loop)["text"] == f"{session.id} acme acme/site"


def test_a_cut_reply_keeps_its_text_and_its_reasoning_apart(session):
    thinking = Hold()

    def model(step):
        step.emit("Hm.", "reasoning")
        step.emit("Well")
        thinking()
        return {"text": "Well, no."}

    session.send("Go.")
    running = in_thread(session.run, loop_of(model))
    thinking.reached()
    session.interrupt()
    running.result(PATIENCE)
    thinking.release()
    replied = await_event(session, "step.replied")
    assert (replied["reasoning"], replied["text"]) == ("Hm.", "Well")


def test_a_session_with_no_turn_has_nothing_to_run(session):
    assert session.run(loop_of(calling())) is None


def test_a_tool_asks_and_gets_the_same_key_again(session):
    keys = []

    def pay(call):
        keys.append(call.key)
        card = call.ask("Which card?")["text"]
        return f"{card} {call.ask('How much?', {'type': 'object'})['values']['cents']}"

    loop = loop_of(calling({"tool": "pay"}), pay)
    session.send("Pay.")
    for answer in [{"text": "red"}, {"values": {"cents": 5}}]:
        assert session.run(loop)["outcome"] is None
        session.answer(session.info()["questions"][0]["id"], **answer)
    assert session.run(loop)["text"] == "red 5"
    assert keys == [keys[0]] * 3


def test_a_question_that_is_refused_fails_its_call_alone(session):
    session.send("Ask.")
    report = session.run(loop_of(calling({"tool": "form"}), lambda call: call.ask("Which?", {"type": 7})))
    assert (report["outcome"], statuses(report)) == ("completed", [("form", "failed")])
    assert "schema" in report["text"]


def test_bad_calls_fail_alone(session):
    def tool(call):
        return {"huge": "\ud800" + "\0" * (30 << 20)}[call.tool]

    session.send("Go.")
    model = calling({"tool": "malformed", "input": "{"}, {"tool": "missing"}, {"tool": "huge"})
    report = session.run(loop_of(lambda step: model(step) if step.number == 1 else {"text": "Done."}, tool))
    assert statuses(report) == [("malformed", "failed"), ("missing", "failed"), ("huge", "completed")]


def test_cancelling_one_call_keeps_its_output_and_the_turn(session):
    def tool(call):
        call.emit("Half")
        call.cancelled.wait(PATIENCE)
        raise steerway.Cancelled

    session.send("Go.")
    running = in_thread(session.run, loop_of(calling({"tool": "build"}), tool))
    await_event(session, "delta", call="build", text="Half")
    session.cancel_call("build")
    report = running.result(PATIENCE)
    assert (report["outcome"], statuses(report)) == ("completed", [("build", "cancelled")])
    assert report["text"].endswith("Half")


def test_a_request_is_retried(session):
    def model(step):
        if step.number == 1:
            step.emit("Hm.", "reasoning")
            step.emit("At ")
            raise steerway.RetryError("429")
        return {"text": "last."}

    session.send("Go.")
    assert session.run(loop_of(model))["outcome"] == "completed"
    said = [entry for entry in session.transcript()["entries"] if entry["role"] == "assistant"]
    assert [(entry.get("reasoning"), entry["text"]) for entry in said] == [("Hm.", "At "), (None, "last.")]


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (loop_of(lambda _: 1 / 0), "division by zero"),
        (loop_of(lambda _: "Hello"), "must return a reply"),
        (loop_of(calling({"tool": "t", "effect": "harmless"})), "not an effect"),
        (lambda _: None, "returned while its turn was open"),
        (lambda turn: list(turn), "step.request"),
    ],
)
def test_a_broken_loop_fails_its_turn(session, loop, reason):
    session.send("Go.")
    with pytest.raises(Exception, match=reason):
        session.run(loop)
    assert session.turn(1)["outcome"] == "failed"
    assert reason in session.turn(1)["reason"]


def test_a_stop_cancels_an_async_tool(server, session):
    async def model(step):
        return calling({"tool": "slow"}, {"tool": "after"})(step)

    async def tool(call):
        call.emit("Begun")
        await asyncio.Event().wait()

    async def loop(turn):
        async for step in turn:
            await step.request(model)
            await step.run(tool)

    async def main():
        async with steerway.AsyncClient(server.url, TOKEN) as client:
            return await client.session(session.id).run(loop)

    session.send("Go.")
    running = in_thread(asyncio.run, main())
    await_event(session, "delta", text="Begun")
    assert statuses(session.interrupt()) == [("slow", "interrupted"), ("after", "not_started")]
    assert running.result(PATIENCE)["outcome"] == "interrupted"


def test_serve_outlasts_a_restart_and_gives_its_turn_back(own_server, own_client):
    held = {"during": Hold(), "closing": Hold()}
    ran = []

    def tool(call):
        ran.append(call.session)
        held[call.session]()
        return "Paid."

    worker = steerway.Client(own_server.url, TOKEN)
    serving = in_thread(worker.serve, loop_of(calling({"tool": "pay"}), tool))
    during, closing = own_client.session("during"), own_client.session("closing")
    during.configure(agent="external")
    during.send("Pay.", id="m")
    held["during"].reached()
    own_server.kill()
    held["during"].release()
    own_server.start()
    assert during.wait("m")["state"] == "completed"

    closing.configure(agent="external")
    closing.send("Pay.")
    held["closing"].reached()
    worker.close()
    assert serving.result(PATIENCE) is None
    assert await_event(closing, "lease.ended")["reason"] == "released"
    assert statuses(closing.turn(1)) == [("pay", "unknown")]
    assert ran == ["during", "closing"]
    held["closing"].release()


def test_a_turn_is_given_back_to_a_server_that_is_slow_to_answer(server, session, monkeypatch):
    monkeypatch.setattr("steerway._lease._RELEASE_RETRY", 0)  # any answer comes later than this

    async def main():
        async def cancelled(_):
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        async with steerway.AsyncClient(server.url, TOKEN) as client:
            await asyncio.wait([asyncio.create_task(client.session(session.id).run(cancelled))])

    session.send("Go.", id="m")
    asyncio.run(main())
    assert session.receipt("m")["waiting_on"] == "worker"


def test_serve_raises_what_waiting_cannot_mend(client):
    with pytest.raises(steerway.InvalidError, match="default"):
        client.serve(loop_of(calling()), agents="default")


def test_a_refused_request_says_what_was_refused_and_keeps_its_usage(session):
    def model(step):
        step.report_usage({"input": 900, "output": 0, "cached": 0})
        raise steerway.ImageRefusedError("no images")

    session.send("Go.")
    with pytest.raises(steerway.ImageRefusedError):
        session.run(loop_of(model))
    assert await_event(session, "step.failed")["refused"] == "images"
    assert session.turn(1)["usage"]["input"] == 900
