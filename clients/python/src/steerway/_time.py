"""Times and durations, as the API takes them."""

from datetime import datetime, timedelta

from ._errors import InvalidError

YEAR = 366 * 24 * 3600
"""The longest wait, in seconds."""

Duration = float | timedelta
"""A number is in seconds."""


def seconds(duration: Duration | None) -> float | None:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def schedule(deliver_at: datetime | str | None, delay: Duration | None) -> dict[str, str | float | None]:
    """Returns the fields that give a message its time."""
    if isinstance(deliver_at, datetime):
        if deliver_at.utcoffset() is None:
            raise InvalidError(
                "invalid",
                f"deliver_at ({deliver_at}) has no time zone, so it could mean many moments: give it a tzinfo,"
                " or call .astimezone() if it is this machine's local time",
            )
        deliver_at = deliver_at.isoformat()
    return {"deliver_at": deliver_at, "delay": seconds(delay)}
