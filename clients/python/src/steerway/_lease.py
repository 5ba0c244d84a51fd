"""A lease on a turn: its requests, its heartbeat and the signals that this brings."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ._errors import ConflictError, NotFoundError, SteerwayError, UnavailableError
from ._threads import may_abandon
from ._transport import Transport, segment

T = TypeVar("T")
log = logging.getLogger("steerway")

_RELEASE_RETRY = 2.0  # a server that is down must not hold up an exit


class LostError(Exception):
    """The lease has passed on, or cannot be renewed. Whoever takes the turn next goes on as after a crash."""


class Lease:
    def __init__(self, transport: Transport, id: str, ttl: float) -> None:
        self.loop = asyncio.get_running_loop()
        self._transport = transport
        self._path = f"/v1/leases/{segment(id)}"
        self._ttl = ttl
        self._tasks: set[asyncio.Future[Any]] = set()
        self._changed = asyncio.Event()
        self.stop = False
        self.urgent_step = 0
        self.steered_step = 0
        self.cancelled_calls: set[str] = set()
        self.over = False
        self.lost = False
        self.closed = asyncio.Event()
        self.spawn(self._beat(min(ttl / 3, 30)))

    async def post(self, path: str, body: Mapping[str, Any] | None = None, method: str = "POST", **options: Any) -> Any:
        if self.lost:
            raise LostError
        try:
            return await self._transport.json(method, f"{self._path}/{path}", body, **options)
        except (ConflictError, NotFoundError, UnavailableError) as error:
            if error.code == "step_mismatch":
                raise
            self._lose(error)
            raise LostError from error

    async def record(self, path: str, body: Mapping[str, Any] | None = None, **options: Any) -> Any:
        """Posts something that the server may have settled without this worker, and then returns None."""
        with suppress(ConflictError):
            return await self.post(path, body, **options)
        return None

    async def require(self, path: str, body: Mapping[str, Any], method: str = "POST") -> Any:
        """Sends something that the server never settles by itself, and returns None if the turn is over or stopping.

        If it comes out of order in a turn that goes on, the refusal is raised.
        """
        with suppress(LostError):
            try:
                return await self.post(path, body, method)
            except ConflictError:
                if await self.goes_on():
                    raise
        return None

    async def goes_on(self) -> bool:
        """Asks the server whether the turn is still this lease's to run, and is not being stopped."""
        with suppress(LostError):
            self._hear(await self.post("heartbeat"))  # the heartbeat that is waiting may not have heard yet
        return not (self.over or self.stop)

    def spawn(self, work: Awaitable[T]) -> asyncio.Future[T]:
        """Starts work that must not outlive the lease."""
        task = may_abandon(asyncio.ensure_future(work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def until(self, work: asyncio.Future[Any], signalled: Callable[[], bool]) -> None:
        """Waits for work to end, for a signal, or for the end of the lease."""
        work.add_done_callback(lambda _: self._notify())
        while not (work.done() or self.over or signalled()):
            await self._changed.wait()

    async def close(self) -> None:
        """Ends all work. If the turn is still open, another worker can take it at once."""
        held, self.over, self.lost = not self.over, True, True
        self._notify()
        for task in self._tasks:
            task.cancel()
        try:
            if held:
                release = self._transport.request("DELETE", self._path, retry_for=_RELEASE_RETRY)
                with suppress(SteerwayError, asyncio.TimeoutError):  # it then runs out by itself
                    await asyncio.wait_for(release, self._ttl)
        finally:
            self.closed.set()

    async def _beat(self, wait: float) -> None:
        after = None
        try:
            while not self.over:
                beat = await self.post("heartbeat", {"wait": wait, "after": after}, wait=wait)
                after = beat.get("seq")
                self._hear(beat)
        except (LostError, SteerwayError) as error:
            self._lose(error)

    def _hear(self, beat: Mapping[str, Any]) -> None:
        self.stop |= beat["signal"] == "stop"
        if beat["signal"] == "urgent":
            self.urgent_step = beat.get("step", 0)
        elif beat["signal"] == "steer":
            self.steered_step = beat.get("step", 0)
        self.cancelled_calls.update(beat.get("cancel") or ())
        self.over |= bool(beat.get("outcome") or beat.get("parked"))
        self._notify()

    def _lose(self, cause: Exception) -> None:
        if not self.lost:
            log.warning("lost a lease: %s", cause)
        self.over = self.lost = True
        self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
