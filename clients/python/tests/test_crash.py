"""One process parks on an approval, a second goes on and is killed inside the call, and the first recovers."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

import doomed
import httpx
import pytest
from scripted import Scripted, call, lines
from support import PATIENCE, TOKEN

KINDS = ["sync", "async", "sync-checkpointer", "async-checkpointer"]


@pytest.fixture(scope="module")
def folders(server, client, tmp_path_factory):
    """Crashes all of the workers together, since each is slow to start."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in KINDS}
    with ExitStack() as stack:
        workers = []
        for kind, folder in folders.items():
            model = Scripted([call("reserve"), call("charge"), call("ship")])
            report = doomed.invoke(server.url, folder, kind, {"messages": ["Order."]}, model)["steerway"]
            client.session(report["session"]).answer(report["questions"][0]["id"], approve=True)
            command = [sys.executable, doomed.__file__, server.url, folder, kind]
            env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            workers.append(stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)))
            stack.callback(workers[-1].kill)
        for worker in workers:
            assert worker.stdout.readline() == "charging\n"
    return folders


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_runs_twice_after_a_kill(server, client, folders, kind):
    client.session(f"crash-{kind}").send("Is it paid?", mode="steer")
    # This stands for the lease running out. One short enough to wait for could also run out under a live worker.
    lease = re.search(r"/v1/leases/[^/]+", (folders[kind] / "requests").read_text())[0]
    httpx.delete(server.url + lease, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=PATIENCE).raise_for_status()
    model = Scripted(["Please check."])
    # None resumes from the checkpoint, where the framework has the call as one that is still to run.
    result = doomed.invoke(server.url, folders[kind], kind, None if "-" in kind else {"messages": []}, model)

    assert (folders[kind] / "ran").read_text().split() == ["reserve", "charge"]
    assert lines(model.requests[0]) == [
        *["human: Order.", "ai: reserve() charge() ship()"],
        *["tool: reserve done", "tool: [unknown]", "tool: [not_started]", "human: Is it paid?"],
    ]
    turn = result["steerway"]["turn"]
    assert (turn["outcome"], [call["id"] for call in turn["calls"] if call["check"]]) == ("completed", ["charge"])
