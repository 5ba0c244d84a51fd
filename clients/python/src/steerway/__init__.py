"""The Python client of Steerway, which lets people talk to an agent while it works."""

from ._blocking import Client, Session, Step, Turn
from ._call import Call, Cancelled, current_call
from ._client import AsyncClient
from ._errors import (
    ConflictError,
    ForbiddenError,
    InboxFullError,
    InvalidError,
    NotFoundError,
    SteerwayError,
    TooManyStreamsError,
    UnauthorizedError,
    UnavailableError,
)
from ._session import AsyncSession
from ._step import AsyncStep, ContentRefusedError, ContextOverflowError, ImageRefusedError, RetryError
from ._turn import AsyncTurn

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AsyncStep",
    "AsyncTurn",
    "Call",
    "Cancelled",
    "Client",
    "ConflictError",
    "ContentRefusedError",
    "ContextOverflowError",
    "ForbiddenError",
    "ImageRefusedError",
    "InboxFullError",
    "InvalidError",
    "NotFoundError",
    "RetryError",
    "Session",
    "SteerwayError",
    "Step",
    "TooManyStreamsError",
    "Turn",
    "UnauthorizedError",
    "UnavailableError",
    "current_call",
]
