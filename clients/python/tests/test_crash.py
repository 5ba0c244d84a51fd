"""One process parks on an approval, a second goes on and is killed inside the call, and the first recovers."""

import os
import subprocess
import sys
from contextlib import ExitStack

import doomed
import pytest
from scripted import Scripted, call, lines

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
        for worker, folder in zip(workers, folders.values(), strict=True):
            (folder / "lease").write_text(worker.stdout.readline().strip())
            assert worker.stdout.readline() == "charging\n"
    return folders


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_runs_twice_after_a_kill(server, client, folders, kind):
    client.session(f"crash-{kind}").send("Is it paid?", mode="steer")
    server.expire((folders[kind] / "lease").read_text())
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
