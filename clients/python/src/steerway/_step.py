"""A step: one model request and the calls that it asks for."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, cast

from ._call import DETACHED, PENDING, Call, Cancelled, Result, Runner, Tool
from ._lease import LostError
from ._output import Output, sendable
from ._streamed_calls import StreamedCalls
from .types import Effect, Entry, Reply, ToolCall, Usage

if TYPE_CHECKING:
    from ._turn import AsyncTurn


class RetryError(Exception):
    """Raise this from a model request that is worth making again. The server waits, and bounds the retries."""


class ContextOverflowError(Exception):
    """Raise this from a model request that was too long for the model."""


class ContentRefusedError(Exception):
    """Raise this from a model request whose words the host would not take, as with a content filter.

    The turn fails, and later requests have a placeholder for what the model had not answered.
    """


class ImageRefusedError(Exception):
    """Is `ContentRefusedError` for a request whose images the host would not take. Only those are left out later."""


class AsyncStep:
    """Ask the model, then run the calls."""

    def __init__(self, turn: "AsyncTurn", number: int, history: list[Entry], reply: Reply | None) -> None:
        self.number = number
        self.history = history
        """What to send the model."""
        self.reply = reply
        """The model's reply, with the call ids to use. After an answer or a crash it is there from the start."""
        self._turn, self._lease = turn, turn._lease
        self._text = Output(self._lease, number, kind="text")
        self._reasoning = Output(self._lease, number, kind="reasoning")
        self._streamed_calls = StreamedCalls(self._lease, number)
        self._usage: Reply = {}
        self._runs: dict[str, asyncio.Future[Result | None]] = {}

    def emit(self, text: str, kind: Literal["text", "reasoning"] = "text") -> None:
        """Shows a piece of the reply to watchers. Raises `Cancelled` once the request has been cut."""
        self._check_open()
        {"text": self._text, "reasoning": self._reasoning}[kind].write(text)

    def emit_input(self, index: int, tool: str, text: str = "", *, effect: Effect = "irreversible") -> None:
        """Is `emit` for the JSON input of the reply's call at `index`, from 0. Call it as soon as the tool is known.

        Once a call has begun that the gate would skip, a steer cuts the request.
        """
        self._check_open()
        self._streamed_calls.write(index, tool, text, effect)

    def emit_call(self, index: int, call: ToolCall) -> None:
        """Says that the call at `index` is whole. Give it as the reply will have it, with its `approval`.

        If a steer cuts the request, such calls still run, up to the first that the gate would skip.
        """
        self._check_open()
        if index not in self._streamed_calls:
            input = json.dumps(call.get("input") or {}, ensure_ascii=False)
            self.emit_input(index, call["tool"], input, effect=call.get("effect", "irreversible"))
        self._streamed_calls.whole[index] = call

    def report_usage(self, usage: Usage) -> None:
        """Notes all that the host has reported of this request so far. The latest counts even if it is cut or fails."""
        self._usage = {"usage": usage}

    async def request(self, model: Callable[["AsyncStep"], Awaitable[Reply]]) -> None:
        """Records the reply of `model(step)`, unless the step has one.

        A stop or an urgent steer cancels the request, and what it emitted becomes the reply. So does a plain steer,
        once the request has emitted a call that the gate would skip.
        """
        if self.reply is not None:
            return
        request = self._lease.spawn(self._attempt(model))
        try:
            await self._lease.until(request, self._is_cut)
            answered = request.done() and not request.cancelled()
        finally:
            request.cancel()
        streamed: Reply = {"text": await self._text.close(), "reasoning": await self._reasoning.close()}
        streamed.update(self._usage)
        self.reply = streamed
        calls = await self._streamed_calls.close()
        end = request.result() if answered else None
        with suppress(LostError):
            if isinstance(end, dict):
                await self._record({**self._usage, **end})
            elif end is None or self._is_cut():
                cut = self._cut() or "urgent"
                await self._record({**streamed, **calls, "cut": cut} if cut == "steer" else {**streamed, "cut": cut})
            elif isinstance(end, RetryError | ContextOverflowError):
                kind = "retry" if isinstance(end, RetryError) else "overflow"
                await self._fail(streamed, {"reason": sendable(str(end)), kind: True})
            else:
                failure = {"reason": sendable(f"{type(end).__name__}: {end}")}
                if isinstance(end, ContentRefusedError | ImageRefusedError):
                    refused = "images" if isinstance(end, ImageRefusedError) else "content"
                    failure = {"reason": sendable(str(end)), "refused": refused}
                with suppress(LostError):  # which would hide the cause
                    await self._fail(streamed, failure)
                raise end

    async def run(self, tool: Callable[[Call], Awaitable[str]], *, detachable: Collection[str] = ()) -> None:
        """Runs `tool(call)` for each call that the server lets start, in its order, and records the results.

        An exception is a failed result, and a stop cancels the task. After an urgent steer the turn goes on beside
        the running calls of the tools named in `detachable`.
        """
        await self._run_all(tool, detachable, interruptible=True)

    async def run_call(self, id: str, tool: Callable[[Call], Awaitable[str]], *, detachable: bool = False) -> Result:
        """Is `run` for one call, for a framework that starts each itself, and returns its status and output.

        Later calls wait for earlier ones, so run or refuse every one.
        """
        return await self._run_one(id, tool, detachable, interruptible=True)

    async def refuse(self, id: str, reason: str) -> None:
        """Fails a call without starting it, as for an unknown tool. The model reads `reason`."""
        await self._forgo(self._find(id), Result("failed", reason))

    async def continue_turn(self, notice: str = "") -> None:
        """Has the turn take another step although this one's reply asked for no call. The model reads `notice`."""
        await self._lease.require(f"steps/{self.number}/continue", {"notice": notice})

    @property
    def calls(self) -> list[ToolCall]:
        """The calls of the reply, with the ids to use, which may differ from the model's."""
        return (self.reply or {}).get("calls") or []

    def _find(self, id: str) -> ToolCall:
        for call in self.calls:
            if call["id"] == id:
                return call
        raise ValueError(f"step {self.number} has no call {id!r}: use the ids in step.calls")

    async def _run_one(self, id: str, tool: Tool, detachable: bool, *, interruptible: bool) -> Result:
        return await self._run(self._find(id), tool, interruptible=interruptible, detachable=detachable) or PENDING

    async def _attempt(self, model: Callable[["AsyncStep"], Awaitable[Reply]]) -> Reply | Exception | None:
        if self._lease.over or self._is_cut():
            return None
        try:
            reply: object = await model(self)
        except Cancelled:
            return None
        except Exception as error:
            return error
        if not isinstance(reply, dict):
            return TypeError(f'the model function must return a reply such as {{"text": ...}}, not {reply!r:.80}')
        return cast(Reply, reply)

    def _check_open(self) -> None:
        if self.reply is not None or self._lease.over or self._is_cut():
            raise Cancelled

    def _cut(self) -> Literal["stop", "urgent", "steer"] | None:
        if self._lease.stop:
            return "stop"
        if self._lease.urgent_step == self.number:
            return "urgent"
        return "steer" if self._lease.steered_step == self.number else None

    def _is_cut(self) -> bool:
        return self._cut() is not None

    async def _fail(self, streamed: Reply, failure: dict[str, Any]) -> None:
        await self._lease.record("fail", {**streamed, **failure, "step": self.number})

    async def _record(self, reply: Reply) -> None:
        body: dict[str, Any] = dict(reply)
        for name in ("text", "reasoning"):
            body[name] = sendable(body.get(name) or "")
        stored = await self._lease.record(f"steps/{self.number}/reply", body)
        if stored is not None:
            ids = stored.get("calls") or []  # a cut reply loses some or all of its calls
            calls = [_as_logged(call, id) for call, id in zip(reply.get("calls") or [], ids, strict=False)]
            self.reply = {**reply, "calls": calls}

    async def _run_all(self, tool: Tool, detachable: Collection[str], *, interruptible: bool) -> None:
        await asyncio.gather(
            *(
                self._run(call, tool, interruptible=interruptible, detachable=call["tool"] in detachable)
                for call in self.calls
            )
        )

    async def _run(self, call: ToolCall, tool: Tool, *, interruptible: bool, detachable: bool) -> Result | None:
        # The server lets a running call start again, so that a lost reply can be asked for twice.
        if call["id"] in self._turn._detached:
            return DETACHED
        runner = self._runner(call)
        result = await self._once(call, lambda: runner.run(tool, interruptible=interruptible, detachable=detachable))
        if result is DETACHED:
            self._turn._detached.add(call["id"])
        return result

    async def _forgo(self, call: ToolCall, result: Result) -> Result | None:
        if call["id"] in self._turn._detached:
            return DETACHED
        return await self._once(call, lambda: self._runner(call).finish(result))

    async def _once(self, call: ToolCall, settle: Callable[[], Awaitable[Result | None]]) -> Result | None:
        if call["id"] not in self._runs:
            self._runs[call["id"]] = self._lease.spawn(settle())
        run = self._runs[call["id"]]
        await asyncio.wait([run])
        return None if run.cancelled() else run.result()

    def _runner(self, call: ToolCall) -> Runner:
        turn = self._turn
        return Runner(self._lease, self.number, call, turn.session, turn.metadata, turn.workspace)


def _as_logged(call: ToolCall, id: str) -> ToolCall:
    input = call.get("input")
    if input is None or isinstance(input, dict):
        return {**call, "id": id, "input": input or {}}
    return {**call, "id": id, "input": {}, "malformed": repr(input)[:2000]}
