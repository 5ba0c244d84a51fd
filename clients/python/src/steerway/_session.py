"""The routes of one session."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, cast

from ._events import follow_events
from ._stream import follow_view
from ._time import Duration, schedule, seconds
from ._transport import Transport, given, segment
from ._turn import AsyncLoop, AsyncTurn, drive, take
from .types import (
    Entry,
    EntryInput,
    Event,
    Frame,
    Mode,
    Part,
    Receipt,
    Report,
    RewindReport,
    SessionInfo,
    Transcript,
    TurnChanges,
    TurnInfo,
)

_LONG_POLL = 25


class AsyncSession:
    """One conversation. A method that changes it returns once the change is on the server's disk.

    After an `UnavailableError` the change may or may not be stored.
    """

    def __init__(self, transport: Transport, id: str) -> None:
        self.id = id
        self._transport = transport
        self._path = f"/v1/sessions/{segment(id)}"

    async def info(self) -> SessionInfo:
        """Returns the session, with its inbox and its open questions."""
        return await self._state("GET", "")

    async def configure(
        self,
        *,
        agent: str | None = None,
        title: str | None = None,
        metadata: Mapping[str, str] | None = None,
        instructions: str | None = None,
        workspace: str | None = None,
        tenant: str | None = None,
        history: Sequence[Entry | EntryInput] | None = None,
    ) -> SessionInfo:
        """Creates the session, or merges these settings into it. An empty string removes one.

        `history` starts a new session with a conversation from elsewhere. It needs the server's own token, or a
        worker's if the server's first agent is external.
        """
        settings = {"agent": agent, "title": title, "instructions": instructions, "workspace": workspace}
        more = {"tenant": tenant, "metadata": dict(metadata) if metadata else None, "history": history}
        return await self._state("PUT", "", {**settings, **more})

    async def delete(self) -> None:
        """Stops and erases the session."""
        await self._transport.request("DELETE", self._path, repeatable=False)

    async def send(
        self,
        content: str | Sequence[Part],
        *,
        mode: Mode | None = None,
        id: str | None = None,
        urgent: bool | None = None,
        turn: int | None = None,
        sender: str | None = None,
        create: bool | None = None,
        deliver_at: datetime | str | None = None,
        delay: Duration | None = None,
        debounce: Duration | None = None,
    ) -> Receipt:
        """Stores a message exactly once, however often the request is retried.

        With no `mode` it is a follow-up, or a steer if it is urgent or a question is open. `turn` refuses it unless
        that turn is open. Give an `id` to make your own repeats safe too.

        `deliver_at`, which needs a time zone, or `delay` schedules it up to a year ahead. With `debounce`, a follow-up
        waits until its sender has been quiet for so long, and shares a turn with its neighbours.
        """
        options = {"mode": mode, "urgent": urgent, "turn": turn, "sender": sender, "create": create}
        message = {**_content(content), **options, **schedule(deliver_at, delay), "debounce": seconds(debounce)}
        return await self._receipt("POST", "/messages", {"id": id or _new_id(), **message})

    async def steer(self, text: str) -> Receipt:
        """Sends text that the model sees at its next request. It starts a turn if none is open."""
        return await self.send(text, mode="steer")

    async def followup(self, text: str) -> Receipt:
        """Sends text that gets a turn of its own, after the present one."""
        return await self.send(text, mode="followup")

    async def inject(self, text: str) -> Receipt:
        """Sends text that the model sees at its next request, as context. It starts no turn."""
        return await self.send(text, mode="inject")

    async def aside(self, text: str) -> Receipt:
        """Asks a side question, which changes nothing for the turn and never enters history.

        `wait` gives the receipt with its `answer`, which streams as `aside.delta` events.
        """
        return await self.send(text, mode="aside")

    async def notify(self, text: str, *, id: str | None = None, sender: str | None = None) -> Receipt:
        """Sends news from a machine to a session that exists. The model gets it as quoted data, not as a user's words.

        Use the id of the event that you pass on as `id`, so that its repeats are harmless.
        """
        return await self.send(text, mode="notify", id=id, sender=sender)

    async def complete(
        self,
        key: str,
        output: str = "",
        *,
        status: Literal["completed", "failed"] | None = None,
        sender: str | None = None,
    ) -> Receipt:
        """Gives the deferred call with this key its result, which the model gets once, as a notify.

        Repeating it is harmless. Another result for the same call is `already_answered`.
        """
        result = {"key": key, "output": output, "status": status, "sender": sender}
        return await self._receipt("POST", "/results", result)

    async def receipt(self, message: str) -> Receipt:
        """Says where a message is."""
        return await self._receipt("GET", f"/messages/{segment(message)}")

    async def wait(self, message: str, until: Literal["delivered", "done"] = "done") -> Receipt:
        """Waits until a message has come this far, or cannot move without a person."""
        path, query = f"{self._path}/messages/{segment(message)}", {"wait": until, "timeout": _LONG_POLL}
        while True:
            response = await self._transport.request("GET", path, query=query, wait=_LONG_POLL)
            if response.headers.get("Steerway-Wait") != "timeout":
                return cast(Receipt, self._transport.parse(await response.read()))
            await asyncio.sleep(0.1)  # a server that is shutting down answers at once

    async def edit(
        self,
        message: str,
        *,
        text: str | None = None,
        mode: Mode | None = None,
        urgent: bool | None = None,
        held: bool | None = None,
        before: str | None = None,
        sender: str | None = None,
        deliver_at: datetime | str | None = None,
        delay: Duration | None = None,
        seen: int | None = None,
    ) -> Receipt:
        """Changes a pending message. If the model got it first, the error is `not_pending` and has the receipt.

        `deliver_at` or `delay` gives a scheduled message another time, and `delay=0` means now. With `seen`, the `seq`
        of the session when the new text was begun, the error is `edit_conflict` if someone has reworded it since.
        """
        edit = {"text": text, "mode": mode, "urgent": urgent, "held": held, "before": before, "sender": sender}
        body = {**edit, **schedule(deliver_at, delay), "seen": seen}
        return await self._receipt("PATCH", f"/messages/{segment(message)}", body, repeatable=False)

    async def cancel(self, message: str) -> Receipt:
        """Withdraws a pending message."""
        return await self._receipt("DELETE", f"/messages/{segment(message)}")

    async def redact(self, message: str) -> Receipt:
        """Gives the model a placeholder for a delivered message from now on."""
        return await self._receipt("POST", f"/messages/{segment(message)}/redact")

    async def interrupt(
        self,
        *,
        id: str | None = None,
        turn: int | None = None,
        clear: bool | None = None,
        message: str | Sequence[Part] | None = None,
    ) -> Report:
        """Stops the open turn and all background work, once, and returns when they have ended.

        Pending messages are held, or with `clear` cancelled. `message` is what to do instead.
        """
        instead = None if message is None else _content(message)
        stop = {"id": id or _new_id(), "turn": turn, "clear": clear, "message": instead}
        return cast(Report, await self._transport.json("POST", f"{self._path}/interrupt", stop))

    async def rewind(
        self,
        before: str,
        *,
        files: bool | None = None,
        message: str | Sequence[Part] | None = None,
        dry_run: bool | None = None,
        id: str | None = None,
    ) -> RewindReport:
        """Takes the conversation back to just before a delivered message, once, after stopping an open turn.

        `files` also puts back what the file tools have changed since, and `message` runs next. The report's `stands`
        lists the calls whose effects remain. `dry_run` gives the report and changes nothing.
        """
        instead = None if message is None else _content(message)
        rewind = {"id": id or _new_id(), "before": before, "files": files, "message": instead, "dry_run": dry_run}
        return cast(RewindReport, await self._transport.json("POST", f"{self._path}/rewind", rewind))

    async def fork(self, id: str, *, before: str | None = None) -> SessionInfo:
        """Makes the session `id` with this one's settings and history, up to a message or the last ended turn."""
        return await self._state("POST", "/fork", {"id": id, "before": before})

    async def pause(self) -> SessionInfo:
        """Lets the present step finish, and opens no other until `resume`."""
        return await self._state("POST", "/pause")

    async def resume(self) -> SessionInfo:
        """Lifts a pause, and releases held messages."""
        return await self._state("POST", "/resume", repeatable=False)

    async def retry(self, *, id: str | None = None) -> SessionInfo:
        """Opens a turn on history as it stands, once, after one that failed or reached a limit."""
        return await self._state("POST", "/retry", {"id": id or _new_id()})

    async def compact(self) -> SessionInfo:
        """Asks for the oldest part of history to be summarised."""
        return await self._state("POST", "/compact", repeatable=False)

    async def answer(
        self,
        question: str,
        *,
        approve: bool | None = None,
        reason: str | None = None,
        text: str | None = None,
        values: Mapping[str, Any] | None = None,
        sender: str | None = None,
        seen: int | None = None,
        always: bool | None = None,
    ) -> SessionInfo:
        """Resolves an approval with `approve`, a question with `text`, or a form with `values`.

        The model reads `reason`. `seen` is the `seq` of the session as the person saw it: the approved call is
        skipped if a later steer from someone else is unread. `always` also approves later calls with the same input,
        if the question has `offers_always`, and so trusts whatever that input comes to run.
        """
        form = None if values is None else dict(values)
        answer = {"approve": approve, "reason": reason, "text": text, "values": form, "sender": sender}
        path = f"/questions/{segment(question)}/answer"
        return await self._state("POST", path, {**answer, "seen": seen, "always": always})

    async def dismiss(self, question: str, *, sender: str | None = None) -> SessionInfo:
        """Closes a question without an answer, which denies an approval."""
        return await self._state("POST", f"/questions/{segment(question)}/dismiss", {"sender": sender})

    async def clear_approval(self, approval: str) -> SessionInfo:
        """Ends the standing approval with this id. `info` lists them under `approvals`."""
        return await self._state("DELETE", f"/approvals/{segment(approval)}", repeatable=False)

    async def clear_approvals(self) -> SessionInfo:
        """Ends every standing approval."""
        return await self._state("DELETE", "/approvals", repeatable=False)

    async def cancel_call(self, call: str) -> SessionInfo:
        """Stops one call, its background work, or a delegation, or gives up on a deferred call. The turn carries on."""
        return await self._state("POST", f"/calls/{segment(call)}/cancel", repeatable=False)

    async def turn(self, number: int) -> TurnInfo:
        """Returns a turn's outcome, text, calls and usage."""
        return cast(TurnInfo, await self._transport.json("GET", f"{self._path}/turns/{number:d}"))

    async def diff(self, turn: int) -> TurnChanges:
        """Returns what the file tools did in a turn, subagents included, as one diff for each file."""
        return cast(TurnChanges, await self._transport.json("GET", f"{self._path}/turns/{turn:d}/changes"))

    async def transcript(self, *, before: int | None = None, limit: int | None = None) -> Transcript:
        """Returns the latest page of the conversation, or the one `before` a page's `next`."""
        query = {"before": before, "limit": limit}
        return cast(Transcript, await self._transport.json("GET", f"{self._path}/transcript", query=query))

    async def image(self, digest: str) -> bytes:
        """Returns the image or file that a message's part names by its digest."""
        return await (await self._transport.request("GET", f"{self._path}/blobs/{segment(digest)}")).read()

    async def saved_file(self, digest: str) -> bytes:
        """Returns a file's content before or after a change, by the digest that a `file.saved` event gives."""
        return await (await self._transport.request("GET", f"{self._path}/files/{segment(digest)}")).read()

    def view(
        self, after: str | int | None = None, *, last: int | None = None, until: int | None = None
    ) -> AsyncGenerator[Frame, None]:
        """Yields what a person sees of the session, as frames of updates, and then follows it.

        `after` is a frame's `cursor` or an event's `seq`. Without it, `last` begins that many events before the
        present. `until` ends the view once it has covered that `seq`. Once connected it reconnects for ever, from the
        last cursor, so nothing is missed or repeated. A refusal ends it.
        """
        return follow_view(self._transport, f"{self._path}/view", after, last, until)

    def events(self, after: int = 0) -> AsyncGenerator[Event, None]:
        """Yields the stored events whose `seq` is above `after`, then live ones, with deltas between them.

        Once connected it reconnects for ever, missing no event and doubling no event or text. A refusal ends it.
        """
        return follow_events(self._transport, f"{self._path}/events", after)

    async def run(self, loop: AsyncLoop) -> TurnInfo | None:
        """Runs the open turn with `loop(turn)` until it ends or waits on a person; `outcome` is then None.

        If another worker has the turn, this waits, and takes over if that one dies. It returns None if the session
        has never had a turn. An exception in the loop fails the turn, and is raised.
        """
        number = (await self.info())["turn"]
        while turn := await self._take(number):
            number = turn.number
            await drive(turn, loop)
            if turn._at_rest:
                break
        return await self.turn(number) if number else None

    async def _take(self, number: int = 0, message: str | None = None) -> AsyncTurn | None:
        """Returns None once this turn, or else this message, needs no worker."""
        wait = 0
        while True:
            if message and (await self.receipt(message))["state"] not in ("pending", "delivered"):
                return None
            if turn := await take(self._transport, wait, session=self.id):
                return turn
            state = await self.info()
            if state["status"] not in ("running", "stopping") or (not message and state["turn"] > number):
                return None
            wait = 1

    async def _state(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> SessionInfo:
        return cast(SessionInfo, await self._transport.json(method, self._path + path, body, repeatable=repeatable))

    async def _receipt(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> Receipt:
        return cast(Receipt, await self._transport.json(method, self._path + path, body, repeatable=repeatable))


def _new_id() -> str:
    return uuid.uuid4().hex


def _content(content: str | Sequence[Part]) -> dict[str, Any]:
    return {"text": content} if isinstance(content, str) else {"parts": [given(part) for part in content]}
