import asyncio
import base64
import http.server
import json
import os
import pickle
import subprocess
import sys
from contextlib import aclosing
from itertools import chain, takewhile

import httpx
import pytest
from support import PATIENCE, PNG, TOKEN, Hold, Server, await_event, in_thread, serving

import steerway


def answer_with(text):
    def loop(turn):
        for step in turn:
            step.request(lambda _: {"text": text})

    return loop


def test_a_message_from_sending_to_redaction(client, session):
    session.configure(title="Refunds", metadata={"tenant": "acme"})
    first = session.send("Refund it.", sender="ana")
    second = session.send("Then tell them.")
    assert session.edit(second["id"], text="Then write.", held=True)["held"]
    assert [receipt["text"] for receipt in session.info()["inbox"]] == ["Refund it.", "Then write."]
    assert session.cancel(second["id"])["state"] == "cancelled"
    assert (session.pause()["status"], session.resume()["status"]) == ("paused", "running")

    waiting = in_thread(session.wait, first["id"])
    session.run(answer_with("Done."))
    assert waiting.result(PATIENCE)["state"] == "completed"
    assert session.turn(1)["text"] == "Done."
    assert [entry["text"] for entry in session.transcript()["entries"]] == ["Refund it.", "Done."]
    assert session.redact(first["id"])["redacted"]
    assert [overview["title"] for overview in client.sessions(prefix=session.id)["sessions"]] == ["Refunds"]

    session.delete()
    with pytest.raises(steerway.NotFoundError):
        session.info()


@pytest.mark.parametrize("mode", ["steer", "followup", "inject"])
def test_each_mode_has_a_method(session, mode):
    receipt = getattr(session, mode)("Hello.")
    assert (receipt["mode"], receipt["text"]) == (mode, "Hello.")


class WritesAFile(http.server.BaseHTTPRequestHandler):
    """A model that calls write_file, and then has nothing more to do."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        write = {"name": "write_file", "arguments": json.dumps({"path": "menu", "content": "café\n"})}
        choice = {"delta": {"tool_calls": [{"index": 0, "id": "c", "function": write}]}, "finish_reason": "tool_calls"}
        if request["messages"][-1]["role"] == "tool":
            choice = {"delta": {"content": "Done."}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


def test_a_changed_file_is_shown_and_put_back(binary, tmp_path):
    menu = tmp_path / "menu"
    with (
        serving(WritesAFile) as model,
        Server(binary, tmp_path, "--model", "openai-compatible/scripted", "--base-url", model) as server,
        steerway.Client(server.url, TOKEN) as client,
    ):
        session = client.session("s")
        assert session.wait(session.send("Write the menu.", id="m")["id"])["state"] == "completed"
        assert session.saved_file(await_event(session, "file.saved")["after"]) == "café\n".encode()
        (changed,) = session.diff(1)["files"]
        assert (changed["path"], changed["change"], changed["diff"].splitlines()[-1]) == ("menu", "created", "+café")

        assert (session.rewind("m", files=True, dry_run=True)["restored"], menu.exists()) == (["menu"], True)
        report = session.rewind("m", files=True)
        assert (report["restored"], report["conflicts"], report["stands"], menu.exists()) == (["menu"], [], [], False)


def test_an_image(session):
    receipt = session.send([{"type": "image", "media_type": "image/png", "data": PNG}])
    assert session.image(receipt["parts"][0]["digest"]) == base64.b64decode(PNG)


def test_the_async_client_sends_waits_and_follows(server, session):
    async def main():
        async with steerway.AsyncClient(server.url, TOKEN) as client:
            twin = client.session(session.id)
            receipt = await twin.send("CI is green.", mode="inject")
            assert (await twin.wait(receipt["id"]))["waiting_on"] == "wake"
            async with aclosing(twin.events(after=receipt["seq"])) as events:
                await twin.pause()
                return await anext(events)

    assert asyncio.run(main())["type"] == "session.paused"


def test_refusals_are_typed(server, client, session):
    def refusal(kind, request, *args, **kwargs):
        with pytest.raises(kind) as caught:
            request(*args, **kwargs)
        return caught.value

    session.send("One.", id="m")
    assert refusal(steerway.ConflictError, session.send, "Two.", id="m").code == "id_conflict"
    assert "stear" in refusal(steerway.InvalidError, session.send, "Two.", mode="stear").detail
    assert refusal(steerway.InvalidError, session.send, "\ud800").code == "malformed"
    for id in ["", "..", "a/b", "a?b"]:
        refusal(steerway.InvalidError, lambda id: client.session(id).send("One."), id)
    session.run(answer_with("Done."))
    late = refusal(steerway.ConflictError, session.cancel, "m")
    assert (late.code, late.status, late.receipt["state"]) == ("not_pending", 409, "completed")
    assert pickle.loads(pickle.dumps(late)).receipt == late.receipt

    with steerway.Client(server.url, "wrong") as stranger:
        refusal(steerway.UnauthorizedError, stranger.sessions)
    with steerway.Client(server.url, client.create_token("ana", ["read"])["token"]) as reader:
        assert reader.grant()["scopes"] == ["read"]
        assert refusal(steerway.ForbiddenError, reader.session(session.id).pause).code == "forbidden"


def test_a_token_has_a_tenant_and_can_be_revoked(server, client):
    token = client.create_token("revoked", ["stop"], prefix="web:", tenant="acme")["token"]
    assert client.session("web:tenant").configure(tenant="acme")["tenant"] == "acme"
    with steerway.Client(server.url, token) as holder:
        client.revoke_tokens("revoked", prefix="other:")
        assert holder.grant()["tenant"] == "acme"
        client.revoke_tokens("revoked")
        with pytest.raises(steerway.UnauthorizedError, match="revoked"):
            holder.grant()


def test_settings_come_from_the_environment_as_people_paste_them(server, monkeypatch):
    monkeypatch.setenv("STEERWAY_URL", f" {server.url}/\r\n")
    monkeypatch.setenv("STEERWAY_TOKEN", f"{TOKEN}\r\n")
    with steerway.Client() as client:
        assert client.grant()["name"] == ""
    with pytest.raises(ValueError, match="http://"):
        steerway.Client(server.url.removeprefix("http://"))
    with pytest.raises(ValueError, match="port"):
        steerway.Client("http://127.0.0.1:port")
    monkeypatch.delenv("STEERWAY_TOKEN")
    with pytest.raises(ValueError, match="STEERWAY_TOKEN"):
        steerway.Client()


def test_a_proxy_comes_from_the_environment(server, monkeypatch):
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"name": self.path}).encode())

    with serving(Proxy) as proxy:
        monkeypatch.setenv("http_proxy", proxy.removeprefix("http://"))
        for exempt, name in [("", f"{server.url}/v1/tokens/self"), ("127.0.0.1", "")]:
            monkeypatch.setenv("no_proxy", exempt)
            with steerway.Client(server.url, TOKEN) as client:
                assert client.grant()["name"] == name


def test_a_program_need_not_close_its_clients(server, session):
    program = f"""
import asyncio, steerway
steerway.Client().grant()
kept, twin = steerway.Client(), steerway.AsyncClient()
events = kept.session({session.id!r}).events()
asyncio.run(twin.grant())
print(next(events)["type"])
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "STEERWAY_URL": server.url, "STEERWAY_TOKEN": TOKEN}
    ran = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert (ran.stdout, ran.stderr) == ("session.created\n", "")


@pytest.fixture
def lossy(server):
    """A client whose every other request is carried out, but gets no reply."""
    between = []

    class Relay(http.server.BaseHTTPRequestHandler):
        seen = 0

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {"Authorization": f"Bearer {TOKEN}"}
            reply = httpx.request(self.command, server.url + self.path, content=body, headers=headers, timeout=PATIENCE)
            Relay.seen += 1
            if Relay.seen % 2:
                for action in between:
                    action()
                return
            self.send_response(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        def do_PATCH(self):
            self.do_POST()

        def do_DELETE(self):
            self.do_POST()

    with serving(Relay) as url, steerway.Client(url, TOKEN) as client:
        yield client, between


def test_a_lost_reply_doubles_neither_a_message_nor_a_stop(lossy, session):
    client, between = lossy
    sent = client.session(session.id).send("Once.")
    assert [receipt["id"] for receipt in session.info()["inbox"]] == [sent["id"]]

    between.append(lambda: session.send("After the stop.", id="after"))
    assert client.session(session.id).interrupt()["held"] == [sent["id"]]
    assert not session.receipt("after")["held"]


def test_a_resume_whose_reply_is_lost_releases_nothing_that_a_later_stop_held(lossy, session):
    client, between = lossy
    session.pause()
    session.send("Deploy.", id="m")
    between.extend([lambda: session.send("Then tell them.", id="next"), session.interrupt])
    with pytest.raises(steerway.UnavailableError, match="may have been stored"):
        client.session(session.id).resume()
    assert session.receipt("next")["held"]


@pytest.mark.parametrize(
    "change",
    [
        lambda session: session.edit("m", text="Later."),
        lambda session: session.compact(),
        lambda session: session.cancel_call("c1"),
        lambda session: session.delete(),
    ],
    ids=["edit", "compact", "cancel_call", "delete"],
)
def test_a_change_that_is_not_safe_to_repeat_is_not(lossy, session, change):
    client, _ = lossy
    session.send("Now.", mode="inject", id="m")
    with pytest.raises(steerway.UnavailableError, match="may have been stored"):
        change(client.session(session.id))


def test_sends_and_events_outlast_a_restart(own_server, own_client):
    session = own_client.session("s")
    session.configure(agent="external")
    session.send("Before\u0085\u2028.", mode="inject")
    events = session.events()
    seen = list(takewhile(lambda event: event["type"] != "inbox.accepted", events))

    own_server.kill()
    impatient = steerway.Client(own_server.url, TOKEN, retry_for=0)
    with impatient, pytest.raises(steerway.UnavailableError, match="id='mine'") as caught:
        impatient.session("s").send("Lost.", id="mine")
    assert caught.value.id == "mine"
    sending = in_thread(session.send, "During.", mode="inject")
    following = in_thread(next, events)
    own_server.start()

    assert sending.result(PATIENCE)["state"] == "pending"
    event = following.result(PATIENCE)
    assert (event["seq"], event["text"]) == (seen[-1]["seq"] + 2, "During.")
    assert [receipt["text"] for receipt in session.info()["inbox"]] == ["Before\u0085\u2028.", "During."]

    session.delete()
    with pytest.raises(steerway.NotFoundError):
        list(events)


def test_a_change_that_cannot_have_arrived_is_tried_again(own_server, own_client, monkeypatch):
    session = own_client.session("s")
    session.configure(agent="external")
    session.pause()
    own_server.kill()

    def restart(_):
        own_server.start()
        return 0

    monkeypatch.setattr("steerway._transport.pause", restart)
    with steerway.Client(own_server.url, TOKEN) as unconnected:
        assert unconnected.session("s").resume()["status"] == "idle"


def test_the_view_begins_at_the_last_events_and_outlasts_a_restart(own_server, own_client):
    def texts(frames):
        return (update["message"]["text"] for frame in frames for update in frame["updates"] if "message" in update)

    session = own_client.session("s")
    for text in ["One.", "Two.", "Three."]:
        session.inject(text)
    view = session.view(last=1)
    first = next(view)
    latest = texts(chain([first], view))
    assert next(latest) == "Three."
    own_server.kill()
    own_server.start()
    session.inject("Four.")
    session.inject("Five.")
    assert [next(latest), next(latest)] == ["Four.", "Five."]

    assert list(texts(session.view(until=first["from"]))) == ["One.", "Two."]
    with pytest.raises(steerway.InvalidError):
        next(session.view("no cursor"))
    session.delete()
    with pytest.raises(steerway.NotFoundError):
        list(latest)


def texts_of_events(session):
    return (event["text"] for event in session.events() if event["type"] == "delta")


def texts_of_view(session):
    return (update["text"]["text"] for frame in session.view() for update in frame["updates"] if "text" in update)


@pytest.mark.parametrize("texts_of", [texts_of_events, texts_of_view])
def test_a_reconnect_doubles_no_streamed_text(server, session, texts_of):
    class Relay(http.server.BaseHTTPRequestHandler):
        """Hangs up after each piece of text that is new."""

        sent = b""

        def do_GET(self):
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.stream("GET", server.url + self.path, headers=headers, timeout=PATIENCE) as reply:
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for chunk in reply.iter_bytes():
                    self.wfile.write(chunk.replace(b"\n", b"\r\n"))
                    if b'"kind":"text"' in chunk and chunk != Relay.sent:
                        Relay.sent = chunk
                        return

    first, second = Hold(), Hold()

    def model(step):
        step.emit("Café ")
        first()
        step.emit("au lait")
        second()
        return {"text": "Café au lait"}

    session.send("Order.")
    running = in_thread(session.run, lambda turn: [step.request(model) for step in turn])
    await_event(session, "delta")
    with serving(Relay) as url, steerway.Client(url, TOKEN) as client:
        texts = texts_of(client.session(session.id))
        assert next(texts) == "Café "
        first.release()
        assert next(texts) == "au lait"
        texts.close()
    second.release()
    assert running.result(PATIENCE)["text"] == "Café au lait"
