"""Follows a route's server-sent events across reconnects."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

import aiohttp

from ._errors import InvalidError, UnavailableError
from ._transport import Transport, pause
from .types import Change, Checkpoint, Frame

_MAX_FRAME = 256 << 20


async def follow_view(
    transport: Transport, path: str, after: str | int | None, last: int | None, until: int | None
) -> AsyncGenerator[Frame, None]:
    query = {"after": after, "last": last, "until": until}
    async with aclosing(follow_stream(transport, path, query)) as frames:
        async for _, frame in frames:
            query["after"], seq = frame["cursor"], frame["seq"]
            yield frame
            if until and seq >= until:
                return


async def follow_changes(transport: Transport, query: dict[str, Any]) -> AsyncGenerator[Change | Checkpoint, None]:
    async with aclosing(follow_stream(transport, "/v1/changes", query, bare_ids=True)) as changes:
        async for cursor, change in changes:
            query["after"] = cursor
            yield change | {"cursor": cursor} if change else Checkpoint(type="checkpoint", cursor=cursor)


async def follow_stream(
    transport: Transport, path: str, query: Mapping[str, Any], *, bare_ids: bool = False
) -> AsyncGenerator[tuple[str, Any], None]:
    """Yields the id and the data of each event, and with `bare_ids` also each id that comes without data.

    Every connection reads `query` anew, so the caller keeps its place there.
    """
    connected = False
    while True:
        try:
            response = await transport.request("GET", path, query=query, stream=True)
            async with response, aclosing(_frames(response)) as frames:
                if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                    raise transport.foreign("it is not an event stream")
                connected = True
                async for name, id, data in frames:
                    if name == b"problem":
                        raise transport.refusal(data)
                    if not name and (data or bare_ids):
                        yield id, transport.parse(data) if data else None
        except (aiohttp.ClientError, UnavailableError):
            if not connected:
                raise
        await asyncio.sleep(pause(2))


async def _frames(response: aiohttp.ClientResponse) -> AsyncGenerator[tuple[bytes, str, bytes], None]:
    # aiohttp's own line reader refuses a line as long as an event can be.
    name, id, data, line = b"", "", bytearray(), bytearray()
    async for chunk in response.content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            whole = bytes(line + end).removesuffix(b"\r")
            line.clear()
            field, _, value = whole.partition(b":")
            if field == b"data":
                data += value + b"\n"
            elif field == b"event":
                name = value.strip()
            elif field == b"id":
                id = value.strip().decode(errors="replace")
            elif not whole:
                if data or id:
                    yield name, id, bytes(data)
                name, id, data = b"", "", bytearray()
        line += rest
        if len(line) + len(data) > _MAX_FRAME:
            raise InvalidError("too_large", f"an event is over {_MAX_FRAME} bytes; follow from the one after it")
