"""A turn that this process has taken, and the running of a loop over it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from ._errors import TooManyStreamsError, UnavailableError
from ._lease import Lease, LostError, log
from ._output import sendable
from ._step import AsyncStep
from ._transport import Transport
from .types import Entry

AsyncLoop = Callable[["AsyncTurn"], Awaitable[None]]


class AsyncTurn:
    """Iterate over its steps. That ends when the turn does, when it parks, or when it passes to another worker."""

    def __init__(self, transport: Transport, work: dict[str, Any]) -> None:
        self.session: str = work["session"]
        self.agent: str = work["agent"]
        self.number: int = work["turn"]
        self.metadata: dict[str, str] = work.get("metadata") or {}
        self.instructions: str = work.get("instructions", "")
        """Those of the server's agent, followed by the session's, for the system prompt. Any step can change them."""
        self.workspace: str = work.get("workspace", "")
        self._lease = Lease(transport, work["lease"], work["ttl"])
        self._history: list[Entry] = []
        self._step: AsyncStep | None = None
        self._seq: int | None = None
        self._detached: set[str] = set()
        # Whether the turn has ended or waits on a person, so that taking it again would be no use.
        self._at_rest = False

    def __aiter__(self) -> "AsyncTurn":
        return self

    async def __anext__(self) -> AsyncStep:
        if step := await self._next():
            return step
        raise StopAsyncIteration

    async def _next(self) -> AsyncStep | None:
        # The server would give the same step again, for ever.
        if (last := self._step) and not self._lease.over and (last.reply is None or (last._calls and not last._runs)):
            raise RuntimeError("the loop skipped a step: call step.request and then step.run for each one")
        try:
            boundary = await self._lease.post("next", {"after": self._seq}, wait=None)
        except LostError:
            return None
        if not boundary.get("step"):
            self._lease.over = True
            self._at_rest = not boundary.get("retry")
            return None
        self._history = ([] if boundary.get("reset") else self._history) + (boundary.get("history") or [])
        self._seq = boundary["seq"]
        self.instructions = boundary.get("instructions", self.instructions)
        self._step = AsyncStep(self, boundary["step"], list(self._history), boundary.get("reply"))
        return self._step

    async def _fail(self, error: Exception) -> None:
        if not self._lease.over:
            with suppress(LostError):
                await self._lease.record("fail", {"reason": sendable(f"{type(error).__name__}: {error}")})


async def take(transport: Transport, wait: float, **which: Any) -> AsyncTurn | None:
    work = await transport.json("POST", "/v1/work", {**which, "wait": wait}, wait=wait)
    return None if work is None else AsyncTurn(transport, work)


async def drive(turn: AsyncTurn, loop: AsyncLoop) -> None:
    """An error in the loop fails the turn, and a cancellation gives it back."""
    try:
        await loop(turn)
        if not turn._lease.over and (turn._step is None or await turn._next()):
            raise RuntimeError("the loop returned while its turn was open: iterate over all of the turn's steps")
    except Exception as error:
        await turn._fail(error)
        raise
    finally:
        await turn._lease.close()


async def serve(transport: Transport, loop: AsyncLoop, agents: Sequence[str], concurrency: int) -> None:
    async def drive_and_log(turn: AsyncTurn) -> None:
        try:
            await drive(turn, loop)
        except Exception:
            log.exception("turn %d of session %s failed", turn.number, turn.session)

    running: set[asyncio.Task[None]] = set()
    try:
        while True:
            if len(running) >= concurrency:
                await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            try:
                if turn := await take(transport, 30, agents=agents):
                    running.add(asyncio.create_task(drive_and_log(turn)))
            except (UnavailableError, TooManyStreamsError) as error:
                log.warning("still waiting for work: %s", error)
                await asyncio.sleep(1)
            running = {task for task in running if not task.done()}
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
