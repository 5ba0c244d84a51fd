"""Text on its way to those who watch a session."""

import asyncio
import threading
from contextlib import suppress

from ._errors import SteerwayError
from ._lease import Lease, LostError, log

MAX_TEXT = 2 << 20  # characters; even if each is escaped, they fit in a request


def sendable(text: str) -> str:
    """Keeps both ends of a text that is too long, and replaces what is not Unicode."""
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n[{len(text) - MAX_TEXT} characters left out]\n{text[-MAX_TEXT // 2 :]}"
    return text.encode(errors="replace").decode()


class Output:
    """Takes text from any thread without waiting, and sends it one request at a time."""

    def __init__(self, lease: Lease, step: int, **source: str | int) -> None:
        self._lease, self._path, self._source = lease, f"steps/{step}/delta", source
        self._lock = threading.Lock()
        self._pieces: list[str] = []
        self._room = MAX_TEXT
        self._sent = self._offset = 0
        self._sender: asyncio.Future[None] | None = None

    def announce(self) -> None:
        """Sends an empty piece, which tells the server that the text has begun."""
        with self._lock:
            self._pieces.append("")
            self._lease.loop.call_soon_threadsafe(self._send_soon)

    def write(self, text: str) -> None:
        with self._lock:
            if text := text[: self._room]:
                self._room -= len(text)
                self._pieces.append(sendable(text))
                self._lease.loop.call_soon_threadsafe(self._send_soon)

    async def close(self) -> str:
        """Sends what is left, and returns all that was written."""
        with self._lock:
            self._room = 0
        self._send_soon()
        if self._sender:
            await asyncio.wait([self._sender])
        return "".join(self._pieces)

    def _send_soon(self) -> None:
        if self._sent < len(self._pieces) and (self._sender is None or self._sender.done()):
            self._sender = self._lease.spawn(self._send())

    async def _send(self) -> None:
        while pieces := self._pieces[self._sent :]:
            text, offset = "".join(pieces), self._offset
            self._sent += len(pieces)
            self._offset += len(text.encode())
            try:
                with suppress(LostError):
                    await self._lease.record(self._path, {"text": text, "offset": offset, **self._source})
            except SteerwayError as error:  # the reply or the result has the whole text anyway
                log.warning("could not stream text: %s", error)
