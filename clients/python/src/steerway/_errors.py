"""Refusals, by HTTP status. Match `code` for the exact one, and show `detail`."""

from .types import Receipt


class SteerwayError(Exception):
    """A request that failed. After any but `UnavailableError`, nothing was stored."""

    def __init__(
        self,
        code: str,
        detail: str,
        receipt: Receipt | None = None,
        *,
        status: int | None = None,
        id: str | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.receipt = receipt
        """Where the message is, with the code `not_pending`."""
        self.status = status
        """The HTTP status, if the server refused."""
        self.id = id
        """With the code `unavailable`, the id under which a message, a stop or a retry is safe to repeat."""

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class InvalidError(SteerwayError):
    """`malformed`, `invalid`, `invalid_answer` or `too_large`."""


class UnauthorizedError(SteerwayError):
    """The token is missing, wrong or expired, or a webhook's signature is."""


class ForbiddenError(SteerwayError):
    """The token lacks a scope."""


class NotFoundError(SteerwayError):
    """There is no such session, message, question or call."""


class ConflictError(SteerwayError):
    """The session has moved on: `id_conflict`, `turn_mismatch`, `not_pending`, `already_answered` and others."""


class CursorExpiredError(SteerwayError):
    """The changes that follow a cursor are no longer kept. Follow from now, and read the sessions to catch up."""


class InboxFullError(SteerwayError):
    """The session has too many pending messages."""


class TooManyStreamsError(SteerwayError):
    """The token's tenant has as many streams and long-polls open as the server allows."""


class UnavailableError(SteerwayError):
    """No working server answered. A change may have been stored: repeat it under `id`, or else read the session."""
