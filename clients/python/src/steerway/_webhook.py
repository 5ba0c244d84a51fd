"""Checks that a webhook came from a Steerway server."""

import base64
import json
from collections.abc import Mapping
from typing import cast

from standardwebhooks import Webhook, WebhookVerificationError

from ._errors import UnauthorizedError
from .types import FleetChange


def verify_webhook(body: bytes | str, headers: Mapping[str, str], secret: str) -> FleetChange:
    """Returns a webhook's change if it was signed with `secret` within five minutes of now.

    `body` is the request's, exactly as it came. `secret` may hold several with spaces between them, and any will do.
    It raises `UnauthorizedError` for any other request. A change may come twice, with the same `log` and `seq`.
    """
    if not isinstance(body, bytes | bytearray | str):
        raise TypeError("the signature covers the body's bytes: pass them as they came, not parsed")
    for key in _keys(secret):
        try:
            Webhook(key).verify(body, dict(headers.items()), json_parse=False)
        except WebhookVerificationError as error:
            cause = error
        else:
            return cast(FleetChange, json.loads(body))
    raise UnauthorizedError("unauthorized", f"the webhook cannot be trusted: {cause}")


def _keys(secret: str) -> list[bytes]:
    try:
        keys = [base64.b64decode(word.removeprefix("whsec_"), validate=True) for word in (secret or "").split()]
    except ValueError:
        keys = []
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError('the secret must be the one that the server has: "whsec_" and the base64 of 24 to 64 bytes')
    return keys
