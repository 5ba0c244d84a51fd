"""The core of the adapters that run a framework's agent as a turn's loop.

A framework's run spans as many steps as it can. It calls `begin` before each model request, `record` with the reply,
and `call` around each tool. Whenever the log and the run part ways, as after a cut reply or a late steer, the run is
cancelled and a new one starts from the log's history. A worker that takes over a turn starts in the same way.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Literal, NoReturn

from ._broken import AGAIN, REJECTED, is_new_json, start_of
from ._call import PENDING, Call, Cancelled, Result, Tool
from ._policy import Policy, declare
from ._step import AsyncStep
from ._threads import may_abandon
from ._turn import AsyncTurn
from .types import Reply, ToolCall


class Driver:
    """Drives one turn. `classify` turns a model's error into the one that tells a step what to do, such as retry."""

    step: AsyncStep

    def __init__(
        self, turn: AsyncTurn, policies: Mapping[str, Policy], classify: Callable[[Exception], Exception]
    ) -> None:
        self.turn = turn
        self._policies = policies
        self._classify = classify
        self._lease = turn._lease
        # The run waits in `restart` or for its model, and this event has `drive` cancel it.
        self._restart = asyncio.Event()
        # Whether the framework has yet to ask for the present step's reply.
        self._is_fresh = False
        # The step's open request, which waits for `_outcome`: the reply to log, or the error to fail with.
        self._request: asyncio.Future[None] | None = None
        self._outcome: asyncio.Future[Reply | Exception] = self._lease.loop.create_future()
        # A reply with no call, which is logged only when the framework's checks have had their say.
        self._held: Reply | None = None
        # The present step's calls that the framework has run or failed, and those that it chose not to start.
        self._wanted: dict[str, asyncio.Future[Result | None]] = {}
        self._left_out: dict[str, asyncio.Future[Result | None]] = {}

    async def drive(self, run: Callable[[], Awaitable[Any]]) -> None:
        """Repeats `run`, which returns the agent's output as JSON, until the turn ends, parks or passes on."""
        while await self._advance():
            self._restart.clear()
            running = may_abandon(asyncio.ensure_future(run()))
            either = [running, asyncio.ensure_future(self._restart.wait())]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in either:
                    task.cancel()
                await asyncio.wait(either)
            if self._restart.is_set():
                await self._close_request(None)
            elif isinstance(error := running.exception(), Exception):
                await self._fail(error)
            else:
                await self._end(running.result())

    async def restart(self) -> NoReturn:
        """Gives up the framework's run. If the turn goes on, a new run starts at its next step."""
        self._restart.set()
        await self._lease.loop.create_future()
        raise AssertionError("only a cancellation ends that wait")

    async def begin(self, feedback: str = "") -> AsyncStep:
        """Returns the step for a model request. If it has a reply already, use that in place of the model's.

        `feedback` says why the framework rejected the previous reply, if none of its calls is in the log.
        """
        if self._held is not None:
            await self._log_without_ending(self._held, f"{REJECTED} {feedback[:2000]}".strip())
        elif self._request:  # a hook rejected the reply before `record`, so the log gets what watchers saw of its text
            reply: Reply = {"text": await self.step._text.close()}
            # An empty reply is not in history, where `REJECTED` would then disown the answer before it.
            verdict = REJECTED if has_content(reply) else "Your reply was not accepted."
            await self.step.continue_turn(f"{verdict} {feedback[:2000]}".strip())
            await self._close_request(reply)
        if not await self._advance():
            await self.restart()
        self._is_fresh = False
        if self.step.reply is None:
            self._open_request()
        return self.step

    async def discard_request(self) -> None:
        """Ends a request that failed and is being made again, without its text, which would pass for a whole reply."""
        if self._request:
            await self.step.continue_turn()
            await self._close_request({"text": ""})

    def emit(self, text: str, kind: Literal["text", "reasoning"] = "text") -> None:
        """Shows a piece of the reply to watchers, unless the request is over."""
        self._while_open(lambda: self.step.emit(text, kind))

    def emit_input(self, index: int, tool: str, text: str = "", default: Policy | None = None) -> None:
        """Is `emit` for the input of the reply's call at `index`."""
        effect = self._policies.get(tool, default or Policy()).effect
        self._while_open(lambda: self.step.emit_input(index, tool, text, effect=effect))

    def declare(self, id: str, tool: str, arguments: Any, default: Policy | None = None) -> ToolCall:
        """Returns a model's call as the log must have it. `default` is for a tool that the user gave no policy."""
        policy = self._policies.get(tool, default or Policy())
        try:
            input = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
        except ValueError:
            input = arguments
        if isinstance(input, dict):
            return declare(policy, id, tool, input)
        return {**declare(replace(policy, approval=False), id, tool, {}), "input": str(arguments)}

    async def record(self, reply: Reply, *, hold: bool = True) -> Reply:
        """Logs the model's reply, and returns it with the call ids to use.

        With `hold`, one that asks for no call is kept from the log until the run ends or asks again. If the run raises
        instead, as when a guardrail trips, it is never logged.
        """
        if usage := reply.get("usage"):
            self.step.report_usage(usage)
        if hold and not reply.get("calls"):
            self._held = reply
            return reply
        if not await self._close_request(reply):
            await self.restart()
        return self.step.reply or {}

    def missing_start(self) -> str:
        """Returns the broken text that the held answer continues. Checks and parsers must get it ahead of that."""
        start = self._held_start()
        return "" if is_new_json(start, (self._held or {}).get("text", "")) else start

    def _held_start(self) -> str:
        if self._held is None:
            return ""
        return start_of(self._held.get("text", ""), self.step.history, self.turn.number, self.step.number)

    async def call(self, id: str, tool: Tool, *, interruptible: bool) -> Result:
        """Runs one of the step's calls if the gate lets it, and returns the result that the log has.

        A stop cancels only an `interruptible` tool. Cancelling a blocking one would leave its thread running, while the
        log said that it had stopped.
        """
        call = self.step._find(id)
        detachable = self._policies.get(call["tool"], Policy()).detachable
        run = self._lease.spawn(self.step._run(call, tool, interruptible=interruptible, detachable=detachable))
        self._wanted[id] = run
        await asyncio.wait([run])
        return _result(run)

    def settle(self, id: str, result: Result) -> None:
        """Logs a result that the framework gave a call by itself, so that later calls do not wait for it."""

        async def given(_: Call) -> str:
            return result.output

        call = next((call for call in self.step.calls if call["id"] == id), None)
        if call is None or id in self._wanted or id in self._left_out:
            return
        if result.status == "completed":
            self._wanted[id] = self._lease.spawn(self.step._run(call, given, interruptible=True, detachable=False))
        else:
            runs = self._wanted if result.status == "failed" else self._left_out
            runs[id] = self._lease.spawn(self.step._forgo(call, result))

    def refuse_unknown(self, tools: Collection[str]) -> None:
        """Fails the step's calls that name none of these tools."""
        for call in self.step.calls:
            if call["tool"] not in tools:
                self.settle(call["id"], Result("failed", f"There is no tool named {call['tool']!r}."))

    async def _advance(self) -> bool:
        """Moves to a step whose reply the framework has not had, and returns False if the turn has no more."""
        if self._is_fresh and not self._lease.over and (self.step.reply is None or has_content(self.step.reply)):
            return True
        await self._finish_calls()
        step = await self.turn._next()
        self._wanted, self._left_out, self._is_fresh = {}, {}, step is not None
        if step:
            self.step = step
        return step is not None

    async def _finish_calls(self) -> bool:
        """Waits for the step's calls, and closes those that the framework left. Says if all wanted ones completed."""
        if runs := [*self._wanted.values(), *self._left_out.values()]:
            await asyncio.wait(runs)
        results = [_result(run) for run in self._wanted.values()]
        if self.turn._step and not self._lease.over and PENDING not in results:
            for call in self.step.calls:
                if call["id"] not in self.step._runs and not self.turn._resumed_at_effect:
                    await self.step._forgo(call, Result("not_started", ""))
        return all(result.status == "completed" for result in results)

    def _open_request(self) -> None:
        outcome = self._outcome = self._lease.loop.create_future()

        async def model(_: AsyncStep) -> Reply:
            end: Reply | Exception = await asyncio.shield(outcome)
            if isinstance(end, Exception):
                raise end
            return end

        def restart_if_cut(_: object) -> None:
            if not outcome.done():
                self._restart.set()

        self._request = self._lease.spawn(self.step.request(model))
        self._request.add_done_callback(restart_if_cut)

    async def _close_request(self, end: Reply | Exception | None) -> bool:
        """Ends the open request, if there is one, and says whether the log has `end` as a whole reply."""
        continues = bool(self._held_start())  # an empty reply ends one that broke off after its last word
        request, self._request, self._held = self._request, None, None
        if request is None:
            return False
        if end is not None:
            self._outcome.set_result(end)
        await request
        logged = self.step.reply or {}
        # The whole calls that a steer leaves of a reply must still run, so the framework's next run gets this step.
        self._is_fresh |= logged.get("cut") == "steer" and bool(self.step.calls)
        return "raw" in logged and not logged.get("cut") and (has_content(logged) or continues)

    async def _log_without_ending(self, reply: Reply, notice: str) -> bool:
        """Is `_close_request` for an answer that must not complete the turn by itself, even after a crash."""
        if (has_content(reply) or self._held_start()) and not reply.get("cut"):
            await self.step.continue_turn(notice)
        return await self._close_request(reply)

    def _while_open(self, emit: Callable[[], None]) -> None:
        if self._request:
            try:
                emit()
            except Cancelled:  # the request has been cut, and `drive` is about to cancel the run
                return

    async def _fail(self, error: Exception) -> None:
        if self._request is None:
            raise error
        classified = self._classify(error)
        if classified is not error:
            classified.__cause__ = error
        await self._close_request(classified)

    async def _end(self, output: Any) -> None:
        if (held := self._held) is not None:
            if output == self._held_start() + held.get("text", ""):
                output = self._without_rejected(output)
            if not await (self._close_request(held) if output is None else self._log_without_ending(held, AGAIN)):
                return
        # An output may claim what a call was meant to do. If that call did not do it, the model must hear of it first.
        if await self._finish_calls():
            await self.turn.end(output)

    def _without_rejected(self, answer: str) -> str | None:
        """Returns the turn's text without its rejected answers, or None if the log's own text has none of those."""
        answers, is_any_rejected = [], False
        for entry in self.step.history:
            if entry["turn"] != self.turn.number:
                continue
            if entry["role"] == "assistant":
                start = start_of(entry["text"], self.step.history, entry["turn"], entry["step"])
                answers.append("" if entry.get("calls") or entry.get("cut") else start + entry["text"])
            elif entry["role"] == "notice" and entry["text"].startswith(REJECTED):
                answers, is_any_rejected = answers[:-1], True
        return "\n\n".join(filter(None, [*answers, answer])) if is_any_rejected else None


def has_content(reply: Reply) -> bool:
    return bool(reply.get("text", "").strip() or reply.get("calls"))


def _result(run: asyncio.Future[Result | None]) -> Result:
    return (None if run.cancelled() else run.result()) or PENDING
