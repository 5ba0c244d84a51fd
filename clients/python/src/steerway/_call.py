"""One tool call: what its tool sees, and its way from start to result."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._errors import InvalidError
from ._lease import Lease, LostError, log
from ._output import Output, sendable
from ._time import YEAR, Duration, seconds
from ._transport import segment
from .types import Answer, ToolCall

_STOP_GRACE = 5.0  # the server's

running_call: ContextVar["Call | None"] = ContextVar("steerway_call", default=None)


class Cancelled(BaseException):
    """Unwinds a model request or a tool that has been told to stop. Let it pass."""


class _Asked(BaseException):
    def __init__(self, text: str, schema: dict[str, Any] | None, timeout: float | None) -> None:
        self.question = {"text": text, "schema": schema, "timeout": timeout}


class NotStarted(BaseException):
    """Ends a call that was held up after the gate, before its tool has begun."""


class ToolFailedError(Exception):
    """A failure whose text is meant for the model as it is."""


class ToolAbandonedError(Exception):
    """Is `ToolFailedError` for a tool that may still be running, whose call is therefore unknown."""


def failure_text(error: Exception) -> str:
    """Returns what the model reads of an error that failed a call."""
    return str(error) if isinstance(error, ToolFailedError) else f"{type(error).__name__}: {error}"


@dataclass
class Call:
    """A call that may run. Its methods never wait, so they suit blocking and asynchronous tools alike."""

    id: str
    tool: str
    input: dict[str, Any]
    key: str
    """Unique to the call, and the same if it runs again: pass it on as an idempotency key. It also names the
    call after `defer`."""
    session: str
    metadata: dict[str, str]
    workspace: str
    """The session's setting as it was given, or empty."""
    _answers: list[Answer] = field(repr=False)
    _output: Output = field(repr=False)
    cancelled: threading.Event = field(default_factory=threading.Event, repr=False)
    """Set on a stop. A blocking tool then raises `Cancelled`, or returns its real result within five seconds."""
    _deferral: dict[str, Any] | None = field(default=None, init=False, repr=False)

    def emit(self, text: str) -> None:
        """Shows output to watchers. Raises `Cancelled` once the call has been told to stop."""
        if self.cancelled.is_set():
            raise Cancelled
        self._output.write(text)

    def ask(self, text: str, schema: dict[str, Any] | None = None, *, timeout: Duration | None = None) -> Answer:
        """Returns a person's answer to a question, or with a JSON Schema to a form.

        Until there is one, this ends the tool and parks the turn. The tool then runs again from its first line.
        If nobody answers within `timeout`, the call expires instead.
        """
        if not self._answers:
            raise _Asked(text, schema, seconds(timeout))
        return self._answers.pop(0)

    def defer(self, note: str, *, timeout: Duration | None = None) -> str:
        """Leaves the call's result to another system, which must have its `session` and `key`. Return what it returns.

        The model reads `note`, and the conversation goes on until `session.complete` brings the result. After
        `timeout`, at most a year, the call is unknown. If the tool raises after all, the call fails as usual.
        """
        wait = seconds(timeout)
        # The other system has the work by now, so a timeout that is out of range must not fail the call.
        self._deferral = {"note": sendable(note), "timeout": min(max(wait, 0.001), YEAR) if wait else None}
        return note


def current_call() -> Call:
    """Returns the call that the calling tool is running."""
    if call := running_call.get():
        return call
    raise RuntimeError("current_call() works only inside a tool that Steerway is running")


class Result(NamedTuple):
    """How a call ended. It is `pending` if it waits for a person or another worker, and `running` if detached."""

    status: str
    output: str


PENDING = Result("pending", "The call has no result yet: it goes on when the turn does.")
DETACHED = Result("running", "This call is still running. Its result will follow.")
_HELD_UP = Result("not_started", "The call was held up, and a steer has come since. Repeat it if it still applies.")

Tool = Callable[[Call], Awaitable[str]]


@dataclass
class Runner:
    """Takes a call through the server. A result of None means that it waits on a person, or for another worker."""

    lease: Lease
    step: int
    call: ToolCall
    session: str
    metadata: dict[str, str]
    workspace: str

    async def run(self, tool: Tool, *, interruptible: bool, detachable: bool) -> Result | None:
        if malformed := self.call.get("malformed"):
            return await self.finish(Result("failed", f"The input is not a JSON object: {malformed}"))
        try:
            started = await self.lease.record(self._path("start"), wait=None) or {}
            if not started.get("run"):
                return _result(started)
            if started.get("steered"):  # the first answer was lost, and the request was repeated
                return await self.finish(_HELD_UP)
            if not detachable:
                return await self._execute(started, tool, interruptible)
            work = self.lease.spawn(self._execute(started, tool, interruptible))
            await self.lease.until(work, lambda: self.lease.urgent_step == self.step)
            urgent = not work.done() and not self.lease.over
            if urgent and await self.lease.record(self._path("detach")) is not None:
                return DETACHED
            await asyncio.wait([work])
            return None if work.cancelled() else work.result()
        except LostError:
            return None

    async def finish(self, result: Result) -> Result | None:
        """Returns the result as the log has it, which is what the model must get."""
        try:
            body = {"status": result.status, "output": sendable(result.output)}
            if await self.lease.record(self._path("finish"), body) is not None and result.status == "completed":
                return result
            return _result(await self.lease.record(self._path("start")) or {})
        except LostError:
            return None

    async def is_overtaken(self) -> bool:
        """Asks the gate again about a call that it has let start, and says whether its tool must not begin."""
        try:
            started = await self.lease.record(self._path("start"))
        except LostError:
            return True
        return started is not None and (not started["run"] or bool(started.get("steered")))

    async def _execute(self, started: dict[str, Any], tool: Tool, interruptible: bool) -> Result | None:
        if self.lease.over or self._must_stop():
            return await self.finish(Result("not_started", ""))
        id, name, input = self.call["id"], self.call["tool"], self.call.get("input") or {}
        output = Output(self.lease, self.step, call=id)
        answers = started.get("answers") or []
        call = Call(id, name, input, started["key"], self.session, self.metadata, self.workspace, list(answers), output)
        running_call.set(call)
        work = self.lease.spawn(_attempt(tool, call))
        try:
            await self.lease.until(work, self._must_stop)
        finally:
            if not work.done():
                call.cancelled.set()
        if not work.done():
            if interruptible:
                work.cancel()
            await asyncio.wait([work], timeout=_STOP_GRACE)
        so_far = await output.close()
        end = work.result() if work.done() and not work.cancelled() else None
        if call._deferral and (end is None or (isinstance(end, Result) and end.status == "completed")):
            return await self._defer(call._deferral)
        if not work.done():
            return await self.finish(Result("unknown", so_far))
        if isinstance(end, _Asked):
            try:
                await self.lease.record(self._path("ask"), {**end.question, "answered": len(answers)})
            except InvalidError as error:  # a model may have written the question
                return await self.finish(Result("failed", error.detail))
            return None
        return await self.finish(end or Result("interrupted", so_far))

    async def _defer(self, deferral: dict[str, Any]) -> Result | None:
        try:
            await self.lease.record(self._path("defer"), deferral)
        except InvalidError as error:  # the other system has the work, so the call has not simply failed
            return await self.finish(Result("unknown", f"{deferral['note']}\n{error.detail}"))
        logged = _result(await self.lease.record(self._path("start")) or {})
        return Result("deferred", deferral["note"]) if logged and logged.status == "deferred" else logged

    def _must_stop(self) -> bool:
        return self.lease.stop or self.call["id"] in self.lease.cancelled_calls

    def _path(self, action: str) -> str:
        return f"steps/{self.step}/calls/{segment(self.call['id'])}/{action}"


async def _attempt(tool: Tool, call: Call) -> Result | _Asked | None:
    try:
        output: object = await tool(call)
    except Cancelled:
        return None
    except NotStarted:
        return _HELD_UP
    except _Asked as asked:
        return asked
    except ToolAbandonedError as error:
        return Result("unknown", str(error))
    except ToolFailedError as error:
        return Result("failed", str(error))
    except Exception as error:
        log.warning("tool %s failed in session %s", call.tool, call.session, exc_info=True)
        return Result("failed", failure_text(error))
    return Result("completed", "" if output is None else str(output))


def _result(started: dict[str, Any]) -> Result | None:
    return Result(started["status"], started.get("output", "")) if started.get("status") else None
