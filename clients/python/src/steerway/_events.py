"""Follows a session's server-sent events across reconnects."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx

from ._errors import InvalidError, UnavailableError
from ._transport import Transport, pause
from .types import Event

_MAX_FRAME = 256 << 20

_Source = tuple[str | int | None, str, int, int]
"""One stream of deltas: the id or index of its call if it has one, its kind, its turn and its step."""


async def follow(transport: Transport, path: str, after: int) -> AsyncGenerator[Event, None]:
    deltas = _Deltas()
    connected = False
    while True:
        try:
            response = await transport.request("GET", path, query={"after": after}, stream=True)
            async with aclosing(response), aclosing(_frames(response)) as frames:
                if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                    raise transport.foreign("it is not an event stream")
                connected = True
                async for name, data in frames:
                    if name == b"problem":
                        raise transport.refusal(data)
                    if not name:
                        event: Event = transport.parse(data)
                        after = event.get("seq") or after
                        if deltas.admit(event):
                            yield event
        except (httpx.TransportError, UnavailableError):
            if not connected:
                raise
        await asyncio.sleep(pause(2))


async def _frames(response: httpx.Response) -> AsyncGenerator[tuple[bytes, bytes], None]:
    # httpx's own line reader also splits at U+0085 and U+2028, which JSON strings may hold.
    name, data, line = b"", bytearray(), bytearray()
    async for chunk in response.aiter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            whole = bytes(line + end).removesuffix(b"\r")
            line.clear()
            field, _, value = whole.partition(b":")
            if field == b"data":
                data += value + b"\n"
            elif field == b"event":
                name = value.strip()
            elif not whole:
                if data:
                    yield name, bytes(data)
                name, data = b"", bytearray()
        line += rest
        if len(line) + len(data) > _MAX_FRAME:
            raise InvalidError("too_large", f"an event is over {_MAX_FRAME} bytes; follow from the one after it")


class _Deltas:
    """Every connection brings the text so far again. This cuts off what was already yielded."""

    def __init__(self) -> None:
        self._offsets: dict[_Source, int] = {}

    def admit(self, event: Event) -> bool:
        match event["type"]:
            case "turn.ended" | "lease.ended":
                self._offsets.clear()
            case "call.started":  # a call that runs again streams from the start
                self._offsets = {source: n for source, n in self._offsets.items() if source[0] != event["call"]}
            case "delta":
                source = (event.get("call"), event["kind"], event["turn"], event["step"])
                return self._trim(event, "text", source)
            case "call.delta":
                source = (event["index"], "input", event["turn"], event["step"])
                first = source not in self._offsets  # it names the tool, and may have no input
                return self._trim(event, "input", source) or first
        return True

    def _trim(self, event: Event, field: str, source: _Source) -> bool:
        """Leaves only the new text in `field`, and says whether there is any."""
        text = event.get(field, "").encode()
        seen = max(self._offsets.setdefault(source, 0) - event["offset"], 0)
        if seen >= len(text):
            return False
        self._offsets[source] = event["offset"] + len(text)
        event.update({"offset": event["offset"] + seen, field: text[seen:].decode(errors="replace")})
        return True
