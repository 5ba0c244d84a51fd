import gc
import os
import subprocess
import uuid
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from rig import Rig
from support import TOKEN, Server

import steerway


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the frameworks have imported


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    if path := os.environ.get("STEERWAY_BIN"):
        return path
    path = tmp_path_factory.mktemp("bin") / "steerway"
    subprocess.run(["go", "build", "-o", path, "./cmd/steerway"], cwd=Path(__file__).parents[3], check=True)
    return path


@pytest.fixture(scope="session")
def server(binary, tmp_path_factory):
    with Server(binary, tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def own_server(binary, tmp_path):
    """For a test that kills its server, or takes every turn that it has."""
    with Server(binary, tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def client(server):
    with steerway.Client(server.url, TOKEN) as client:
        yield client


@pytest.fixture
def own_client(own_server):
    with steerway.Client(own_server.url, TOKEN) as client:
        yield client


@pytest.fixture
def session(client):
    session = client.session(uuid.uuid4().hex)
    session.configure(agent="external")
    return session


@pytest.fixture(params=["sync", "async", "sync-checkpointer", "async-checkpointer"])
def rig(request, client, session):
    return Rig(client, session, "async" in request.param, InMemorySaver() if "-" in request.param else None)


@pytest.fixture
def plain(client, session):
    return Rig(client, session)
