"""The Python client of Steerway, which lets people talk to an agent while it works."""

from ._blocking import Client, Session, Step, Turn
from ._call import Call, Cancelled, current_call
from ._call import Result as CallResult
from ._client import AsyncClient
from ._errors import (
    ConflictError,
    CursorExpiredError,
    ForbiddenError,
    InboxFullError,
    InvalidError,
    NotFoundError,
    SteerwayError,
    TooManyStreamsError,
    UnauthorizedError,
    UnavailableError,
)
from ._parts import file_part
from ._policy import Policy
from ._session import AsyncSession
from ._step import AsyncStep, ContentRefusedError, ContextOverflowError, ImageRefusedError, RetryError
from ._turn import AsyncTurn
from ._webhook import verify_webhook

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AsyncStep",
    "AsyncTurn",
    "Call",
    "CallResult",
    "Cancelled",
    "Client",
    "ConflictError",
    "ContentRefusedError",
    "ContextOverflowError",
    "CursorExpiredError",
    "ForbiddenError",
    "ImageRefusedError",
    "InboxFullError",
    "InvalidError",
    "NotFoundError",
    "Policy",
    "RetryError",
    "Session",
    "SteerwayError",
    "Step",
    "TooManyStreamsError",
    "Turn",
    "UnauthorizedError",
    "UnavailableError",
    "current_call",
    "file_part",
    "verify_webhook",
]
