"""Finding sessions and questions, and hearing of all sessions' changes."""

import base64
import json
import queue
import uuid
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from standardwebhooks import Webhook
from support import PATIENCE, TOKEN, Server, in_thread
from test_worker import calling, loop_of

import steerway

SECRET, OTHER = ("whsec_" + base64.b64encode(byte * 32).decode() for byte in (b"a", b"b"))


def pages(read, name, **query):
    found = [read(limit=1, **query)]
    while found[-1]["next"]:
        found.append(read(limit=1, after=found[-1]["next"], **query))
    return [item for page in found for item in page[name]]


def test_sessions_and_questions_are_found_page_by_page(client):
    prefix = uuid.uuid4().hex
    a, b, c = (client.session(prefix + name) for name in "abc")
    for session, title in ((b, "Refund & return"), (a, "Late parcel"), (c, "Another refund")):
        session.configure(agent="external", title=title)
        if session is not c:
            session.send("Go.")
            session.run(loop_of(calling({"tool": "pay", "approval": True})))

    def ids(**query):
        return [row["id"] for row in pages(client.sessions, "sessions", prefix=prefix, **query)]

    assert (ids(attention=True), ids(search="REFUND"), ids(search="& return")) == ([a.id, b.id], [b.id, c.id], [b.id])
    assert ids(order="recent") == [c.id, a.id, b.id]
    assert [q["session"] for q in pages(client.questions, "questions", prefix=prefix, kinds="approval")] == [b.id, a.id]
    assert client.questions(prefix=prefix, kinds=["question", "form"])["questions"] == []


def test_changes_go_on_across_kills_even_before_the_first(own_server, own_client):
    def after_a_kill(id):
        own_server.kill()
        own_server.start()
        for name in ("other:" + id, "shop:" + id):
            own_client.session(name).configure(agent="external")
        return next(change for change in changes if change["type"] != "checkpoint")

    own_client.session("shop:old").configure(agent="external")
    changes = own_client.changes(prefix="shop:", types=["session.created", "session.deleted"])
    assert next(changes)["type"] == "checkpoint"
    first, second = after_a_kill("1"), after_a_kill("2")
    assert (first["session"], second["session"]) == ("shop:1", "shop:2")

    def first_from(after):
        return next(change for change in own_client.changes(after, prefix="shop:") if change["type"] != "checkpoint")

    assert (first_from(first["cursor"]), first_from("start")["session"]) == (second, "shop:old")
    with pytest.raises(steerway.InvalidError, match="cursor"):
        first_from("made-up")


def test_the_servers_webhook_is_verified(binary, tmp_path):
    requests = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.put((self.rfile.read(int(self.headers["Content-Length"])), self.headers))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        in_thread(receiver.handle_request)
        config = tmp_path / "steerway.yaml"
        config.write_text(f"webhooks:\n- url: http://127.0.0.1:{receiver.server_port}\n  secret_env: SECRET\n")
        with Server(binary, tmp_path, "--config", config, SECRET=SECRET) as server:
            with steerway.Client(server.url, TOKEN) as client:
                client.session("s").configure(agent="external")
            body, headers = requests.get(timeout=PATIENCE)

    change = steerway.verify_webhook(body, headers, f"{OTHER} {SECRET}\r\n")
    assert (change["type"], change["session"]) == ("session.created", "s")

    then = datetime.now(timezone.utc) - timedelta(minutes=6)
    signature = Webhook(SECRET).sign("id", then, body)
    old = {"webhook-id": "id", "webhook-timestamp": str(int(then.timestamp())), "webhook-signature": signature}
    for bad in ((body + b" ", headers, SECRET), (body, headers, OTHER), (body, {}, SECRET), (body, old, SECRET)):
        with pytest.raises(steerway.UnauthorizedError):
            steerway.verify_webhook(*bad)
    for secret in ("", "whsec_", "not base64!", None):
        with pytest.raises(ValueError, match="whsec_"):
            steerway.verify_webhook(body, headers, secret)
    with pytest.raises(TypeError, match="not parsed"):
        steerway.verify_webhook(json.loads(body), headers, SECRET)
