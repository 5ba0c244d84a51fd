"""A turn that this process has taken, and the running of a loop over it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from ._call import PENDING, Call, Result, Runner, Tool
from ._errors import TooManyStreamsError, UnavailableError
from ._lease import Lease, LostError, log
from ._output import sendable
from ._step import AsyncStep
from ._transport import Transport
from .types import Entry, ToolCall

AsyncLoop = Callable[["AsyncTurn"], Awaitable[None]]

_START_AGAIN_AFTER = 0.5  # the server does not hold a start while the call waits for a person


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
        self.state: Any = work.get("state")
        """What was last saved with the turn, by this worker or an earlier one."""
        self._lease = Lease(transport, work["lease"], work["ttl"])
        self._history: list[Entry] = []
        self._step: AsyncStep | None = None
        self._seq: int | None = None
        self._detached: set[str] = set()
        # The names of the effects that an earlier lease left open, until the loop comes back to them.
        self._open_effects: list[str] = []
        # Whether the latest step came with open effects, in which case its own calls all have their results.
        self._resumed_at_effect = False
        # By the server's id. The server lets a running call start again, so that a lost reply can be asked for twice.
        self._effects: dict[str, asyncio.Future[Result | None]] = {}
        # Whether the turn has ended or waits on a person, so that taking it again would be no use.
        self._at_rest = False

    def __aiter__(self) -> "AsyncTurn":
        return self

    async def __anext__(self) -> AsyncStep:
        if step := await self._next():
            return step
        raise StopAsyncIteration

    async def save_state(self, state: Any) -> None:
        """Keeps at most 64 KiB of JSON with the turn, and returns once that is on disk. The model never sees it.

        Save before anything that can park the turn: once it is parked or over, nothing is saved.
        """
        if await self._lease.require("state", {"state": state}, "PUT") is not None:
            self.state = state

    async def end(self, output: Any = None) -> bool:
        """Completes the turn without asking the model again, and returns True if the loop can return.

        `output`, at most 1 MiB of JSON, becomes the turn's, and a string also its text. After False the model has
        something to read first, such as a late steer: take the next step. The output then stays, unless a later `end`
        replaces it.
        """
        ending = await self._lease.require("end", {"output": output}) or {}
        self._skip_request()
        if ending.get("outcome") or ending.get("parked"):
            self._leave(ending)
        return self._lease.over

    async def run_effect(self, call: ToolCall, tool: Callable[[Call], Awaitable[str]]) -> Result:
        """Runs a call that no model asked for, through the gate and its approval, and returns its status and output.

        One that has run under its `id` in this turn is not run again, and gives its first result. Use this within a
        step whose own calls have finished; a step with no reply yet goes without one. After `skipped`, take the next
        step, in which the model reads the steer. After `pending` the turn is parked: return, and come back to this
        effect when the loop is called again.
        """
        return await self._run_effect(call, tool, interruptible=True)

    async def _run_effect(self, call: ToolCall, tool: Tool, *, interruptible: bool) -> Result:
        is_new = call["id"] not in self._open_effects
        self._open_effects = [name for name in self._open_effects if name != call["id"]]
        proposed = await self._lease.require("effects", call)
        if proposed is None:
            return PENDING
        if proposed["is_open"]:
            if is_new:
                self._check_open_effects()  # it would wait behind them for ever
            self._skip_request()
        if (id := proposed["id"]) not in self._effects:
            # The first proposal's input is the one that a person may have approved.
            logged: ToolCall = {**call, "id": id, "input": proposed.get("input")}
            runner = Runner(self._lease, proposed["step"], logged, self.session, self.metadata, self.workspace)
            self._effects[id] = self._lease.spawn(self._run_unless_parked(runner, tool, interruptible))
        await asyncio.wait([run := self._effects[id]])
        return (None if run.cancelled() else run.result()) or PENDING

    async def _run_unless_parked(self, runner: Runner, tool: Tool, interruptible: bool) -> Result | None:
        """A loop returns after `pending`, but no turn is parked while another call runs. The effect then waits here."""
        while True:
            result = await runner.run(tool, interruptible=interruptible, detachable=False)
            if result is not None or not await self._lease.goes_on():
                return result
            await asyncio.sleep(_START_AGAIN_AFTER)

    def _check_open_effects(self) -> None:
        if self._open_effects:
            raise RuntimeError(f"the loop did not come back to the effect {self._open_effects[0]!r}: run it again")

    def _skip_request(self) -> None:
        if self._step and self._step.reply is None:
            self._step.reply = {}

    def _leave(self, ending: dict[str, Any]) -> None:
        self._lease.over = True
        self._at_rest = not ending.get("retry")

    async def _next(self) -> AsyncStep | None:
        # The server would give the same step again, for ever.
        if (last := self._step) and not self._lease.over:
            self._check_open_effects()
            if last.reply is None or (last.calls and not last._runs and not self._resumed_at_effect):
                raise RuntimeError("the loop skipped a step: call step.request and then step.run for each one")
        try:
            boundary = await self._lease.post("next", {"after": self._seq}, wait=None)
        except LostError:
            return None
        if not boundary.get("step"):
            self._leave(boundary)
            return None
        self._history = ([] if boundary.get("reset") else self._history) + (boundary.get("history") or [])
        self._seq = boundary["seq"]
        # An effect that was waiting for a person must be started again, now that the answer has come.
        self._effects = {id: run for id, run in self._effects.items() if not run.done()}
        self._open_effects = boundary.get("effects") or []
        self._resumed_at_effect = bool(self._open_effects)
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
            raise RuntimeError("the loop returned while its turn was open: iterate over all its steps, or end it")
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
