"""The invocations that are under way."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .._turn import AsyncTurn
from ._run import Run

_IDLE = 60.0
_IDLE_IF_WANTED = 1.0


class Runs:
    """A graph can be left unfinished, by an interrupt, its recursion limit or a dropped stream. So a run that stays
    away from the middleware gives its turn back; if it does return, it takes the turn again."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._hooks: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def __contains__(self, key: object) -> bool:
        return key in self._runs

    def add(self, key: str, run: Run) -> None:
        for other in list(self._timers):
            if self._runs[other].session.id == run.session.id:
                self._expire_after(other, _IDLE_IF_WANTED)
        self._runs[key] = run

    def remove(self, key: str) -> None:
        self._keep(key)
        self._runs.pop(key, None)

    def offer(self, turn: AsyncTurn) -> bool:
        return any(run.offer(turn) for run in self._runs.values())

    async def fail(self, key: str, error: Exception) -> None:
        if run := self._runs.get(key):
            self.remove(key)
            await run.close(error)

    @asynccontextmanager
    async def hook(self, key: str) -> AsyncIterator[Run]:
        """An error in the block fails the run's turn, and a cancellation gives it back."""
        run = self._runs[key]
        self._keep(key)
        self._hooks[key] += 1
        try:
            yield run
        except BaseException as error:
            self.remove(key)
            await run.close(error if isinstance(error, Exception) else None)
            raise
        finally:
            self._hooks -= Counter([key])
            if key in self._runs and key not in self._hooks:
                self._expire_after(key, _IDLE)

    def _keep(self, key: str) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _expire_after(self, key: str, seconds: float) -> None:
        self._keep(key)
        self._timers[key] = asyncio.get_running_loop().call_later(seconds, self._expire, key)

    def _expire(self, key: str) -> None:
        task = asyncio.create_task(self._runs[key].close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        self.remove(key)
