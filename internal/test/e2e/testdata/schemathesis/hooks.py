"""Aims most generated requests at things that exist, and keeps them from waiting."""

import itertools
import os
from typing import Any

import requests
import schemathesis

URL = os.environ["STEERWAY_URL"]
counter = itertools.count()


def call(method: str, path: str, body: Any = None) -> Any:
    headers = {"Authorization": "Bearer " + os.environ["STEERWAY_TOKEN"]}
    reply = requests.request(method, URL + path, json=body, headers=headers, timeout=30)
    reply.raise_for_status()
    return reply.json()


def running_turn(replied: bool) -> dict[str, Any]:
    """Path values of a new session whose worker is in its first step."""
    session = f"s{next(counter)}"
    path = "/v1/sessions/" + session
    call("PUT", path, {"agent": "external"})
    call("POST", path + "/messages", {"text": "Work."})
    lease = call("POST", "/v1/work", {"session": session})["lease"]
    call("POST", f"/v1/leases/{lease}/next")
    call("POST", path + "/messages", {"id": "x", "text": "Later."})
    if replied:
        call("POST", f"/v1/leases/{lease}/steps/1/reply", {"calls": [{"id": "x", "tool": "t"}]})
    return {"session": session, "lease": lease, "step": 1, "n": 1, "id": "x"}


@schemathesis.hook
def before_call(_context: Any, case: Any, **_: Any) -> None:
    body = case.body if isinstance(case.body, dict) else {}
    if isinstance(body.get("wait"), int | float) and body["wait"] > 0:
        body["wait"] = 0
    if case.query and "wait" in case.query:
        case.query["timeout"] = 1
    if case.path == "/api/chat" and isinstance(body.get("session_id"), str | None):
        body["session_id"] = "paused"  # the demo model takes its time
        call("PUT", "/v1/sessions/paused")
        call("POST", "/v1/sessions/paused/pause")
    if case.path == "/ag-ui" and isinstance(body.get("threadId"), str):
        body["threadId"] = "paused"
        call("PUT", "/v1/sessions/paused")
        call("POST", "/v1/sessions/paused/pause")
    if case.path_parameters and next(counter) % 4:
        real = running_turn(replied=not case.path.endswith(("/reply", "/delta")))
        if case.path.endswith(("/finish", "/ask", "/detach")):
            call("POST", f"/v1/leases/{real['lease']}/steps/1/calls/x/start")
        case.path_parameters.update({name: real[name] for name in case.path_parameters if name in real})
