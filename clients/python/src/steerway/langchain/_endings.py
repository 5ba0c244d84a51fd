"""Tells a whole reply from one that was cut short, filtered or broken off, and sorts a model's errors likewise."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import httpx
from langchain_core import exceptions

from .._step import ContentRefusedError, ContextOverflowError, RetryError

Ending = Literal["whole", "cut", "filtered", "abandoned", "pending"]

# Gateways pass on the words of the host behind them, so all integrations share one list.
_REASONS: dict[Ending, str] = {
    "whole": "stop tool_calls tool_call function_call tool_use end_turn stop_sequence eos eos_token end complete"
    " completed normal requires_action",
    "cut": "length model_length max_tokens max_output_tokens max_completion_tokens token_limit context_exceeded"
    " model_context_window_exceeded",
    "filtered": "content_filter content_filtered safety image_safety recitation prohibited_content sensitive"
    " image_prohibited_content blocklist spii refusal guardrail_intervened",
    "abandoned": "error failed insufficient_system_resource abort network_error function_call_filter"
    " malformed_function_call timeout cancelled canceled other pause_turn",
    "pending": "in_progress queued finish_reason_unspecified",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}


def finish_reason(metadata: Mapping[str, Any]) -> str:
    """Returns why a message or a chunk says that the reply ended, or "" if it does not say."""
    given = [(metadata.get("incomplete_details") or {}).get("reason")]
    given += [metadata.get(key) for key in ("finish_reason", "stop_reason", "stopReason", "done_reason")]
    # Outside the Responses API, `status` can mean anything.
    if (status := str(metadata.get("status"))) in _ENDINGS or status == "incomplete":
        given.append(status)
    # Gemini adds a detail after a colon, and an enum prints its class before a dot.
    reason = next((str(r).lower().partition(":")[0].rpartition(".")[2].strip() for r in given if r), "")
    # An integration knows more of its host's words than this list, but calls the rest "other".
    normalized = metadata.get("normalized_finish_reason")
    if normalized and normalized != "other" and _ENDINGS.get(reason) in (None, "whole"):
        return str(normalized)
    return reason


def is_cut_short(reasons: Iterable[str]) -> bool:
    """Says whether a reply reached the token limit, and raises if it cannot be used.

    The first reason that is not a normal end decides, because gateways add a "stop" of their own.
    """
    given = [reason for reason in reasons if reason]
    final = [reason for reason in given if _ENDINGS.get(reason) != "pending"] or given
    reason = next((reason for reason in final if _ENDINGS.get(reason) != "whole"), "stop")
    match _ENDINGS.get(reason):
        case "whole" | "cut" as ending:
            return ending == "cut"
        case "filtered":
            raise ContentRefusedError(f"the model declined, or its host's content filter ended the reply ({reason})")
        case "abandoned" | "pending":
            raise RetryError(f"the model's reply is not whole ({reason})")
    raise RuntimeError(f"the model's reply ended for an unknown reason, so it may be unfinished ({reason})")


def classified(error: Exception) -> Exception:
    """Returns the error that tells a step what to do about a model's, or else that error itself."""
    if isinstance(error, exceptions.ContextOverflowError):
        return ContextOverflowError(str(error))
    # Integrations do not wrap the error of a connection that breaks in the middle of a stream.
    broken = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError | httpx.TimeoutException)
    if broken or (isinstance(error, exceptions.ModelError) and error.is_retryable):
        return RetryError(str(error) or type(error).__name__)
    filtered = getattr(error, "code", None) in ("content_filter", "content_policy_violation")
    if filtered or isinstance(error, exceptions.ModelRefusalError):
        return ContentRefusedError(str(error))
    return error
