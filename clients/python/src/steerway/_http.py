"""The connections to a server. They are aiohttp's, since httpx takes several times the CPU for each request."""

import asyncio
import urllib.request
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp

SILENCE = 45.0  # three missed comments of an event stream


class Connections:
    """They belong to the event loop of the first request."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._proxy = _proxy_for(url)
        self._session: aiohttp.ClientSession | None = None

    async def send(
        self, method: str, path: str, query: Mapping[str, Any], content: bytes | None, wait: float
    ) -> aiohttp.ClientResponse:
        """Sends one request, and returns once the reply has begun. The server may hold it back for `wait` seconds."""
        return await self._open().request(
            method,
            self._url + path,
            params={name: str(value).lower() if isinstance(value, bool) else value for name, value in query.items()},
            data=content,
            allow_redirects=False,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(connect=10, sock_read=wait + SILENCE),
        )

    async def close(self) -> None:
        await self._open().close()

    def _open(self) -> aiohttp.ClientSession:
        if self._session is None:
            # With a limit, long-polls could keep a heartbeat or a call's result from being sent.
            connector = _Connector(limit=0, keepalive_timeout=5)
            self._session = aiohttp.ClientSession(connector=connector, headers=self._headers)
            # aiohttp would repeat a DELETE whose reply was lost, and only our caller knows whether that is safe.
            self._session._retry_connection = False
            weakref.finalize(self, _abandon, self._session, asyncio.get_running_loop())
        return self._session


class _Connector(aiohttp.TCPConnector):
    def __del__(self, *_: object) -> None:
        """Does not log an error, as aiohttp's does: a program need not close its client."""


def _abandon(session: aiohttp.ClientSession, loop: asyncio.AbstractEventLoop) -> None:
    """Closes the connections of a client that was dropped. It may run on any thread."""
    if connector := session.connector:
        session.detach()
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(lambda: asyncio.ensure_future(connector.close()))


def _proxy_for(url: str) -> str | None:
    """Reads HTTP_PROXY and its relatives once. aiohttp would do so on a thread for every request."""
    proxies, parts = urllib.request.getproxies(), urlsplit(url)
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
