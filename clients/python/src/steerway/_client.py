"""The routes that belong to no one session."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Literal, cast

from typing_extensions import Self

from ._session import AsyncSession
from ._stream import follow_changes
from ._transport import Transport
from ._turn import AsyncLoop, serve
from .types import (
    AgentInfo,
    Change,
    ChangeType,
    Checkpoint,
    Grant,
    QuestionKind,
    QuestionPage,
    Scope,
    SessionPage,
    Status,
    Token,
)


class AsyncClient:
    """A connection to a Steerway server, for one event loop.

    `url` and `token` default to STEERWAY_URL (or else http://127.0.0.1:7420) and STEERWAY_TOKEN. A request that meets
    a network error or a 503 is repeated for `retry_for` seconds, if that is safe. `edit`, `resume`, `compact`,
    `cancel_call` and `delete` are not repeated once they may have arrived.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, retry_for: float = 30) -> None:
        self._transport = Transport(url, token, retry_for)
        self._serving: set[asyncio.Task[None]] = set()
        self._closed = False

    def session(self, id: str) -> AsyncSession:
        """Returns a handle, without a request. The first message creates the session."""
        return AsyncSession(self._transport, id)

    async def sessions(
        self,
        *,
        status: Status | None = None,
        prefix: str | None = None,
        attention: bool | None = None,
        search: str | None = None,
        order: Literal["id", "recent"] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> SessionPage:
        """Returns a page of sessions. Pass its `next` as `after` for the following one.

        `attention` keeps those that a person should look at, and `search` those with its words in their title or id.
        """
        filters = {"status": status, "prefix": prefix, "attention": attention, "q": search}
        query = {**filters, "order": order, "after": after, "limit": limit}
        return cast(SessionPage, await self._transport.json("GET", "/v1/sessions", query=query))

    async def questions(
        self,
        *,
        prefix: str | None = None,
        kinds: QuestionKind | Sequence[QuestionKind] = (),
        after: str | None = None,
        limit: int | None = None,
    ) -> QuestionPage:
        """Returns a page of all sessions' open questions, oldest first. Pass its `next` as `after` for more."""
        query = {"prefix": prefix, "kinds": _with_commas(kinds), "after": after, "limit": limit}
        return cast(QuestionPage, await self._transport.json("GET", "/v1/questions", query=query))

    def changes(
        self, after: str | None = None, *, prefix: str | None = None, types: ChangeType | Sequence[ChangeType] = ()
    ) -> AsyncGenerator[Change | Checkpoint, None]:
        """Yields the changes of all sessions: from now, from an item's `cursor`, or with "start" from the oldest.

        The first item, and others now and then, are checkpoints that have only a cursor. Once connected it reconnects
        for ever, so nothing is missed or repeated. A refusal ends it.
        """
        return follow_changes(self._transport, {"after": after, "prefix": prefix, "types": _with_commas(types)})

    async def agents(self) -> list[AgentInfo]:
        """Returns the agents that a session can be given, the default first."""
        return cast(list[AgentInfo], (await self._transport.json("GET", "/v1/agents"))["agents"])

    async def create_token(
        self,
        name: str,
        scopes: Sequence[Scope],
        *,
        prefix: str | None = None,
        tenant: str | None = None,
        ttl: int | None = None,
    ) -> Token:
        """Makes a token for the sessions whose id begins with `prefix`. This needs the server's own token."""
        body = {"name": name, "scopes": scopes, "prefix": prefix, "tenant": tenant, "ttl": ttl}
        return cast(Token, await self._transport.json("POST", "/v1/tokens", body))

    async def revoke_tokens(self, name: str, *, prefix: str | None = None) -> None:
        """Ends the tokens made so far with this name, or those of them whose prefix begins with `prefix`.

        This needs the server's own token.
        """
        await self._transport.request("POST", "/v1/tokens/revoke", {"name": name, "prefix": prefix})

    async def grant(self) -> Grant:
        """Says what this client's token may do."""
        return cast(Grant, await self._transport.json("GET", "/v1/tokens/self"))

    async def serve(self, loop: AsyncLoop, *, agents: str | Sequence[str] = "external", concurrency: int = 8) -> None:
        """Runs `loop(turn)` for the turns of these agents, until it is cancelled or the client is closed.

        It outlasts a server that is down. An exception in the loop fails that turn, and is logged.
        """
        if concurrency < 1:
            raise ValueError(f"concurrency must be at least 1, but is {concurrency}")
        if self._closed:
            return
        names = [agents] if isinstance(agents, str) else list(agents)
        task = asyncio.create_task(serve(self._transport, loop, names, concurrency))
        self._serving.add(task)
        try:
            await task
        except asyncio.CancelledError:
            if not self._closed:
                raise
        finally:
            self._serving.discard(task)

    async def close(self) -> None:
        """Ends `serve`, which gives its turns back, and closes the connections."""
        self._closed = True
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _with_commas(names: str | Sequence[str]) -> str | None:
    return (names if isinstance(names, str) else ",".join(names)) or None
