"""Requests, their retries, and the errors that they end in."""

import asyncio
import json
import os
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp

from . import _errors as errors
from ._http import Connections

_ERRORS: dict[int, type[errors.SteerwayError]] = {
    400: errors.InvalidError,
    401: errors.UnauthorizedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    410: errors.CursorExpiredError,
    413: errors.InvalidError,
    422: errors.InvalidError,
    429: errors.InboxFullError,
    503: errors.UnavailableError,
}


def segment(id: str) -> str:
    """Makes an id one segment of a path."""
    if id in ("", ".", ".."):
        raise errors.InvalidError("invalid", f'{id!r} is not a valid id: use 1 to 128 letters, digits and "._:@-"')
    return quote(id, safe="")


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def pause(attempt: int) -> float:
    return random.uniform(0.5, 1) * min(0.05 * (1 << min(attempt, 6)), 2)


class Transport:
    def __init__(self, url: str | None, token: str | None, retry_for: float) -> None:
        url = (url or os.environ.get("STEERWAY_URL", "")).strip() or "http://127.0.0.1:7420"
        token = (token or os.environ.get("STEERWAY_TOKEN", "")).strip()
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError(f"the server's URL must begin with http:// or https://, but is {url!r}")
        if not _has_address(url):
            raise ValueError(f"the server's URL, {url!r}, has no host, or a port that is not valid")
        if not token:
            raise ValueError(
                "no token: set STEERWAY_TOKEN to the one in the link of `steerway console`, or pass token="
            )
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token has a line break or a character that is not ASCII: copy it again")
        self._url = url.rstrip("/")
        self._retry_for = retry_for
        self._connections = Connections(self._url, token)

    async def close(self) -> None:
        await self._connections.close()

    async def json(self, method: str, path: str, body: Mapping[str, Any] | None = None, **options: Any) -> Any:
        """Returns the reply's JSON, or None if it has no content."""
        response = await self.request(method, path, body, **options)
        return None if response.status == 204 else self.parse(await response.read())

    async def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        wait: float | None = 0,
        repeatable: bool = True,
        retry_for: float | None = None,
        stream: bool = False,
    ) -> aiohttp.ClientResponse:
        """Returns a successful response. `wait` is how long the server may hold it back, or None for any time.

        The response's body has arrived, unless it is a `stream`, which the caller must release.

        A change is not `repeatable` if its repeat could undo someone else's, or be refused although the first
        succeeded. It is then tried again only while no connection has been made.
        """
        content = None if body is None else _encode(body)
        deadline, attempt, reached = None, 0, False
        while True:
            try:
                response = await self._connections.send(method, path, given(query or {}), content, wait or 0)
                is_success = 200 <= response.status < 300
                answer = b"" if stream and is_success else await response.read()
                if is_success:
                    return response
                refusal = self.refusal(answer, response.status)
                if response.status not in (408, 502, 503, 504):
                    raise refusal
                cause, reached = refusal.detail, True
            except aiohttp.ClientError as error:
                if not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                    reached = True
                if wait is None and isinstance(error, aiohttp.SocketTimeoutError):
                    deadline = None  # only asking again tells a long wait from a dead connection
                    continue
                # The text of a proxy's refusal has the proxy's URL, which may have a password.
                said = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
                cause = said or type(error).__name__
            deadline = deadline or time.monotonic() + (self._retry_for if retry_for is None else retry_for)
            if time.monotonic() >= deadline or (reached and not repeatable):
                stored = reached and method != "GET" and path.startswith("/v1/sessions/")
                raise self._unavailable(cause, (body or {}).get("id"), maybe_stored=stored)
            await asyncio.sleep(pause(attempt))
            attempt += 1

    def parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except ValueError:
            raise self.foreign("it is not JSON") from None

    def refusal(self, content: bytes, status: int | None = None) -> errors.SteerwayError:
        try:
            problem = json.loads(content)
            status = status or int(problem["status"])
            kind = _ERRORS.get(status, errors.SteerwayError)
            if problem["code"] == "too_many_streams":
                kind = errors.TooManyStreamsError
            return kind(problem["code"], problem["detail"], problem.get("receipt"), status=status)
        except (ValueError, KeyError, TypeError):
            return self.foreign(f"HTTP {status}")

    def foreign(self, what: str) -> errors.SteerwayError:
        return errors.SteerwayError("foreign", f"the reply from {self._url} is not Steerway's: {what}; check the URL")

    def _unavailable(self, cause: str, id: str | None, *, maybe_stored: bool) -> errors.UnavailableError:
        detail = f"the server at {self._url} is unavailable ({cause}). Check that it is running at that address"
        if id:
            detail += f", then repeat the request with id={id!r}"
        elif maybe_stored:
            detail += ". The change may have been stored: read the session to see"
        return errors.UnavailableError("unavailable", detail, id=id)


def _has_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    return False


def _encode(body: Mapping[str, Any]) -> bytes:
    try:
        return json.dumps(given(body), ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise errors.InvalidError("malformed", f"the request cannot be written as JSON in UTF-8: {error}") from error
