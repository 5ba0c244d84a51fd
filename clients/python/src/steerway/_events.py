"""Follows a session's events, and yields each piece of streamed text once."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ._stream import follow_stream
from ._transport import Transport
from .types import Event

_Source = tuple[str | int | None, str, int, int]
"""One stream of deltas: the id or index of its call or aside if it has one, its kind, its turn and its step."""


async def follow_events(transport: Transport, path: str, after: int) -> AsyncGenerator[Event, None]:
    # An aside goes on whatever becomes of the turn, so it is followed apart.
    deltas, aside, query = _Deltas(), _Deltas(), {"after": after}
    async with aclosing(follow_stream(transport, path, query)) as events:
        async for _, event in events:
            query["after"] = event.get("seq") or query["after"]
            if (aside if event["type"].startswith("aside.") else deltas).admit(event):
                yield event


class _Deltas:
    """Every connection brings the text so far again. This cuts off what was already yielded."""

    def __init__(self) -> None:
        self._offsets: dict[_Source, int] = {}

    def admit(self, event: dict[str, Any]) -> bool:
        match event["type"]:
            case "turn.ended" | "lease.ended" | "aside.ended":
                self._offsets.clear()
            case "call.started":  # a call that runs again streams from the start
                self._offsets = {source: n for source, n in self._offsets.items() if source[0] != event["call"]}
            case "delta":
                source = (event.get("call"), event["kind"], event["turn"], event["step"])
                return self._trim(event, "text", source)
            case "aside.delta":
                return self._trim(event, "text", (event["id"], "aside", 0, 0))
            case "call.delta":
                source = (event["index"], "input", event["turn"], event["step"])
                first = source not in self._offsets  # it names the tool, and may have no input
                return self._trim(event, "input", source) or first
        return True

    def _trim(self, event: dict[str, Any], field: str, source: _Source) -> bool:
        """Leaves only the new text in `field`, and says whether there is any."""
        text = event.get(field, "").encode()
        seen = max(self._offsets.setdefault(source, 0) - event["offset"], 0)
        if seen >= len(text):
            return False
        self._offsets[source] = event["offset"] + len(text)
        event.update({"offset": event["offset"] + seen, field: text[seen:].decode(errors="replace")})
        return True
