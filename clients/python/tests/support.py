"""The real server, and ways to hold a test at a known point."""

import http.server
import socket
import subprocess
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from urllib.request import Request, urlopen

from steerway._lease import Lease

TOKEN = "a-token-for-these-tests-only"
PATIENCE = 60
LEASE = "10m"  # longer than any test, so that none runs out on a busy machine
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


class Server:
    def __init__(self, binary, folder, *flags, **variables):
        self._variables = variables
        self._command = [binary, "serve", "--data", folder / "data", "--workspace", folder, "--lease", LEASE, *flags]

    def start(self):
        self._process = subprocess.Popen(
            [*self._command, "--addr", self.url.removeprefix("http://")],
            env={"STEERWAY_TOKEN": TOKEN, **self._variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        said = ""
        while f"listening on {self.url}" not in said:
            line = self._process.stdout.readline()
            assert line, f"the server did not start:\n{said}"
            said += line
        self._log = in_thread(self._process.stdout.read)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self._log.result(PATIENCE)
        self._process.stdout.close()

    def expire(self, lease):
        """Stands for a dead worker's lease running out. One short enough to wait for could end under a live worker."""
        release = Request(f"{self.url}/v1/leases/{lease}", None, {"Authorization": f"Bearer {TOKEN}"}, method="DELETE")
        urlopen(release, timeout=PATIENCE).close()

    def __enter__(self):
        with ExitStack() as stack:
            self.url = f"http://127.0.0.1:{stack.enter_context(reserved_port())}"
            self.start()
            stack.callback(self.kill)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_):
        self._close()


@contextmanager
def reserved_port():
    """An open connection keeps its port from being given away while a server restarts, yet lets it listen there."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near, (far, _) = socket.create_connection(listener.getsockname()), listener.accept()
    with near, far:
        yield far.getsockname()[1]


@contextmanager
def serving(handler):
    """Yields the URL of a server that stands in for a model's host or a proxy."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        in_thread(server.serve_forever, 0.01)
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def in_thread(work, *args, **kwargs):
    future = Future()

    def run():
        try:
            future.set_result(work(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Hold:
    """A point at which a model or a tool waits for the test."""

    def __init__(self):
        self._reached, self._released = threading.Event(), threading.Event()

    def __call__(self):
        self._reached.set()
        assert self._released.wait(PATIENCE)

    def arrive(self):
        self._reached.set()

    def reached(self):
        assert self._reached.wait(PATIENCE)

    def release(self):
        self._released.set()

    @property
    def released(self):
        return self._released.is_set()


def print_leases():
    """Has a worker that the test will kill print the id of each lease that it takes."""
    begin = Lease.__init__

    def printing(self, transport, id, ttl):
        print(id, flush=True)
        begin(self, transport, id, ttl)

    Lease.__init__ = printing


@contextmanager
def dying_after(action, monkeypatch):
    """Has a worker lose its lease, as if it had died, as soon as the server has carried out this request."""
    post = Lease.post

    async def dying(self, path, *args, **options):
        answer = await post(self, path, *args, **options)
        if path.endswith(action) and not died:
            died.append(path)
            await self._transport.request("DELETE", self._path)
            self._lose(RuntimeError("the worker died"))
        return answer

    died = []
    monkeypatch.setattr(Lease, "post", dying)
    yield
    assert died


def await_event(session, type, **fields):
    for event in session.events():
        if event["type"] == type and fields.items() <= event.items():
            return event
    raise AssertionError("the events ended")


def statuses(report):
    return [(call["tool"], call["status"]) for call in report["calls"]]
