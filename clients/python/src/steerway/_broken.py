"""Joins the pieces of a reply that broke off and was continued, as the server does for a turn's text."""

import json
from collections.abc import Sequence

from ._output import sendable
from .types import Entry

REJECTED = "Your answer was not accepted."
"""Begins the notice that follows a rejected answer, which is how any later worker knows that answer in history."""
AGAIN = "Give your final answer again."
"""The model reads this notice only if a worker dies between logging an answer and ending the turn."""


def start_of(piece: str, history: Sequence[Entry], turn: int, step: int) -> str:
    """Returns the text of the broken replies that goes ahead of `piece`, which is the text of this step's reply."""
    start = ""
    for entry in history:
        if entry["turn"] != turn:
            continue
        if entry["role"] == "assistant":
            if entry["step"] >= step:
                break
            is_broken = entry.get("cut") in ("error", "urgent")
            start = _not_said_again(start, entry["text"]) + entry["text"] if is_broken else ""
        elif "message" in entry:  # the model is then told to give its reply again in full
            start = ""
        elif entry["role"] == "notice" and entry["text"].startswith((REJECTED, AGAIN)):
            start = ""  # the last piece may have been empty, and so not be in history
    return start and _not_said_again(start, sendable(piece))


def is_new_json(start: str, piece: str) -> bool:
    """Says whether a model has written its JSON object anew, in other words than those that broke off."""
    return start.lstrip().startswith("{") and _is_object(piece) and not _is_object(start + piece)


def completes_json(start: str, piece: str) -> bool:
    """Says whether `piece` is the rest of a JSON object that broke off."""
    return bool(start.strip()) and _is_object(start + piece)


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _not_said_again(broken: str, piece: str) -> str:
    """Returns a broken text without what the next piece repeats. The rule is `saidAgain` in the server's replies.go."""
    least_whole, least_part = 4, 12
    start, rest = broken.strip(), piece.lstrip()
    first_word = any(map(str.isalpha, start)) and rest.startswith(start + " ")
    if first_word or (len(start.encode()) >= least_whole and rest.startswith(start)):
        return ""
    # The server counts bytes.
    text, opening, again = broken.encode(), start.encode(), rest.encode()
    at = text.find(again[:least_part])
    if len(again) < least_part or at < 0 or at != text.rfind(again[:least_part]):
        return broken
    same_opening = len(opening) >= 2 * least_part and again.startswith(opening[: 2 * least_part]) and "\n" not in start
    if not same_opening and not again.startswith(text[at:]):
        return broken
    return text[:at].decode().removesuffix(piece[: len(piece) - len(rest)].rpartition("\n")[2])
