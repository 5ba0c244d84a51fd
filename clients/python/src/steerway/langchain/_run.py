"""One invocation of an agent: its input, the turns that it takes, and its boundaries."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.types import Overwrite

from .._call import Call, Result
from .._errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from .._lease import log
from .._session import AsyncSession
from .._step import AsyncStep
from .._threads import may_abandon
from .._turn import AsyncTurn
from ..types import Entry, EntryInput, Reply, SessionInfo, ToolCall
from ._messages import TAG, merge, message_id, new_input, opening_of, parts_of, preface, result_text, users_texts
from ._state import Invocation, Parked


class Run:
    """Lives on the background loop. A served run is given its turn, and takes no other."""

    def __init__(self, session: AsyncSession, agent: str, served: AsyncTurn | None = None) -> None:
        self.session = session
        self.turn = served
        self.step: AsyncStep | None = None
        self.reply_id: str | None = None
        self.model_error: Exception | None = None
        self.parked: Parked | None = None
        self._agent = agent
        self._served = served is not None
        self._sent = False
        self._turned_back = False
        self._message: str | None = None
        self._number = served.number if served else 0
        self._merged: list[Entry] = []
        self._rewound: list[Entry] = []
        self._offer: asyncio.Future[AsyncTurn] | None = None

    def offer(self, turn: AsyncTurn) -> bool:
        """Gives this run a turn that `serve` took first, if it is waiting for one."""
        if self._offer is None or self._offer.done() or turn.session != self.session.id:
            return False
        self._offer.set_result(turn)
        return True

    async def boundary(self, messages: Sequence[AnyMessage], *, ending: bool) -> dict[str, Any]:
        """Moves on to a step that the graph must run, or else leaves `step` None. Returns the change of state.

        `ending` says that the graph would end here if it were left alone.
        """
        # A step that was opened as the graph was ending comes by here again before it has run.
        turned_back, self._turned_back = self._turned_back, ending
        if self.step and (turned_back or self.step.reply is None) and not ending:
            return {}
        if self.turn and self.step:
            await self._leave(self.turn, self.step, messages, ending)
        elif self.turn:
            self.step = await self.turn._next()
        while not self.step:
            if not await self._take(messages):
                return await self._end(messages)
        return {"messages": self._catch_up(self.step, messages)}

    async def clear_way(self, step: AsyncStep, call: ToolCall, messages: Sequence[AnyMessage]) -> None:
        """Settles the earlier calls that other middleware has answered or removed, since none will start."""
        reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
        wanted = {wanted["id"] for wanted in reply.tool_calls} if reply else set()
        results = _results(messages)
        for earlier in step.calls[: step.calls.index(call)]:
            if earlier["id"] in results or earlier["id"] not in wanted:
                await _forgo(step, earlier, results.get(earlier["id"]))

    def park(self, step: AsyncStep, messages: Sequence[AnyMessage]) -> None:
        self.parked = Parked(calls=[call["id"] for call in step.calls], messages=list(messages))

    def resume(self, step: AsyncStep) -> dict[str, Any]:
        """Goes straight back to the tools of a parked step, so that no `after_model` counts its reply twice."""
        parked, self.parked = self.parked, None
        if not parked or parked["calls"] != [call["id"] for call in step.calls]:
            return {}
        self.reply_id = next(message.id for message in reversed(parked["messages"]) if isinstance(message, AIMessage))
        return {"messages": Overwrite(parked["messages"]), "jump_to": "tools"}

    async def close(self, error: Exception | None = None) -> None:
        """Fails an open turn with this error, or else gives it back."""
        if self.turn:
            try:
                if error:
                    await self.turn._fail(error)
            finally:
                await self.turn._lease.close()

    async def _leave(self, turn: AsyncTurn, step: AsyncStep, messages: Sequence[AnyMessage], ending: bool) -> None:
        async def last_word(_: AsyncStep) -> Reply:
            last = messages[-1]
            return {"text": result_text(last) if isinstance(last, ToolMessage) else str(last.text)}

        # Other middleware can end the graph before the model is asked, or before the calls start.
        await step.request(last_word)
        results = _results(messages)
        for call in step.calls:
            result = results.get(call["id"])
            if result and result.status == "success" and not call.get("approval"):
                await _adopt(step, call, result)
            elif not await _forgo(step, call, result):
                break  # the turn is parked, and the later calls wait with it
        self.step = await turn._next()
        # After a tool that returns directly, or structured output, the model is asked only if it has new words to read.
        after = self.step
        if ending and step.calls and after and after.reply is None:
            seen = {entry["id"] for entry in step.history}
            if not any(_has_words(entry) and entry["id"] not in seen for entry in after.history):
                await after.request(last_word)
                self.step = await turn._next()

    async def _take(self, messages: Sequence[AnyMessage]) -> bool:
        last = self.turn
        await self.close()
        if self._served or (last and last._at_rest and not await self._is_pending()):
            return False
        self.turn, self._merged = None, []
        self._offer = offer = asyncio.get_running_loop().create_future()
        try:
            if not self._sent:
                await self._send(messages)
            if not offer.done():
                await self._take_unless(offer)
        finally:
            self._offer = None
            self.turn = offer.result() if offer.done() else self.turn
        if self.turn:
            self._number = self.turn.number
            self.step = await self.turn._next()
        return self.turn is not None

    async def _take_unless(self, offer: asyncio.Future[AsyncTurn]) -> None:
        taking = may_abandon(asyncio.ensure_future(self.session._take(self._number, self._message)))
        either: list[asyncio.Future[Any]] = [taking, offer]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            taking.cancel()
        if not offer.done():
            self.turn = taking.result()

    async def _is_pending(self) -> bool:
        receipt = await self.session.receipt(self._message) if self._message else None
        return receipt is not None and receipt["state"] == "pending" and not receipt["held"]

    async def _send(self, messages: Sequence[AnyMessage]) -> None:
        try:
            state = await self.session.info()
        except NotFoundError:
            state = await self._create(messages)
        else:
            if not state.get("turn_seq") and any(isinstance(message, AIMessage) for message in messages):
                self._warn_unlogged("it already exists, so give them to its first configure() as history")
        if state["agent"] != self._agent:
            raise ValueError(
                f"session {self.session.id!r} belongs to the agent {state['agent']!r}, not {self._agent!r}: use another"
                f" thread_id, or if that agent has `loop: external`, pass agent={state['agent']!r} to the middleware"
            )
        self._number, self._sent = state["turn"], True
        unsent = new_input(messages)
        is_callers_history = len(messages) > len(unsent) and not any(TAG in m.response_metadata for m in messages)
        if is_callers_history and state.get("rewound"):
            self._rewound = await self._transcript(rewound=True)
        # A checkpoint may still have the input of an invocation that died after sending it.
        for i in reversed(range(len(unsent) - 1)):
            with suppress(NotFoundError):
                await self.session.receipt(message_id(unsent[i]))
                unsent = unsent[i + 1 :]
                break
        if len(unsent) > 1 and self._number and (await self.session.turn(self._number))["outcome"] == "failed":
            unsent = _without_repeats(unsent, users_texts(await self._transcript()))
        if unsent:
            self._message = (await self.session.send(parts_of(unsent), id=message_id(unsent[-1])))["id"]

    async def _create(self, messages: Sequence[AnyMessage]) -> SessionInfo:
        try:
            if opening := opening_of(messages):
                return await self._configure(opening)
        except (ConflictError, ForbiddenError, InvalidError, ValueError) as error:
            self._warn_unlogged(error)
        return await self._configure(None)

    def _warn_unlogged(self, cause: object) -> None:
        # The model still gets them from the caller, whenever the caller passes them.
        log.warning("session %s has no log of its opening messages: %s", self.session.id, cause)

    async def _configure(self, history: list[EntryInput] | None) -> SessionInfo:
        try:
            return await self.session.configure(agent=self._agent, history=history)
        except ForbiddenError:  # only the server's own token may choose the agent
            return await self.session.configure(history=history)

    def _catch_up(self, step: AsyncStep, messages: Sequence[AnyMessage]) -> Sequence[BaseMessage] | Overwrite:
        known, self._merged = self._merged, step.history
        if step.reply is not None or not known or step.history[: len(known)] != known:
            return self._replace(messages, step.history)
        # Adding, where that is enough, keeps what other middleware has done to older messages.
        added = merge(step.history[len(known) :], messages)
        if added and isinstance(added[0], AIMessage) and self.reply_id:
            added[0].id = self.reply_id
        # Other middleware may have answered a call itself, and providers refuse a call that has two results.
        given = _results(messages)
        for message in added:
            if isinstance(message, ToolMessage) and message.tool_call_id in given:
                message.id = given[message.tool_call_id].id
        # History leaves out an empty reply, whose message may have the broken text that it ended.
        if not any(isinstance(message, AIMessage) for message in added):
            unlogged = {message.id for message in messages if TAG not in message.response_metadata}
            if self.reply_id and self.reply_id in unlogged:
                return [RemoveMessage(self.reply_id), *added]
        return added

    async def _end(self, messages: Sequence[AnyMessage]) -> dict[str, Any]:
        state = await self.session.info()
        receipt = await self.session.receipt(self._message) if self._message else None
        number = receipt.get("turn", state["turn"]) if receipt else self._number
        turn = await self.session.turn(number) if number else None
        if turn and turn["outcome"] and receipt and "turn" not in receipt:
            turn = None
        if turn and turn["outcome"] == "failed" and self.model_error:
            raise self.model_error
        invocation = Invocation(session=self.session.id, turn=turn, questions=state["questions"], message=receipt)
        if self._served or (self._merged and self.turn):
            return {"steerway": invocation}
        return {"steerway": invocation, "messages": self._replace(messages, await self._transcript())}

    def _replace(self, messages: Sequence[AnyMessage], entries: Sequence[Entry]) -> Overwrite:
        # A caller's own copy of a rewound message would otherwise pass for one from before the session began.
        said = sorted([*entries, *self._rewound], key=lambda entry: entry["seq"]) if self._rewound else entries
        # As a plain list, the whole conversation would be streamed to the caller as if it were new.
        return Overwrite([*preface(messages, said), *merge(entries, messages)])

    async def _transcript(self, *, rewound: bool = False) -> list[Entry]:
        """Returns the entries that stand, or else those that were rewound."""
        page = await self.session.transcript(limit=1000)
        entries = page["entries"]
        while page["next"]:
            page = await self.session.transcript(limit=1000, before=page["next"])
            entries = page["entries"] + entries
        return [entry for entry in entries if entry["role"] != "notice" and entry.get("rewound", False) == rewound]


def _has_words(entry: Entry) -> bool:
    """Says whether it is a message, a notice, or a result that begins with the reason of its approval."""
    return entry["role"] in ("user", "notice") or entry["text"].startswith("[The person who approved")


def _without_repeats(unsent: list[HumanMessage], said: list[str]) -> list[HumanMessage]:
    """A caller's own history has no reply after the input of a failed turn, so that input looks new again."""
    for count in reversed(range(1, len(unsent))):
        texts = [part.get("text") for part in parts_of(unsent[:count])]
        if texts == said[-len(texts) :]:
            return unsent[count:]
    return unsent


def _results(messages: Sequence[AnyMessage]) -> dict[str, ToolMessage]:
    results = {}
    for message in reversed(messages):
        if isinstance(message, AIMessage) and message.tool_calls:
            break
        if isinstance(message, ToolMessage):
            results[message.tool_call_id] = message
    return results


async def _adopt(step: AsyncStep, call: ToolCall, result: ToolMessage) -> None:
    async def output(_: Call) -> str:
        return result_text(result)

    await step._run(call, output, interruptible=True, detachable=False)


async def _forgo(step: AsyncStep, call: ToolCall, result: ToolMessage | None) -> Result | None:
    return await step._forgo(call, Result("not_started", result_text(result) if result else ""))
