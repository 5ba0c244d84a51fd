"""Translation between the SDK's items and the entries of Steerway's log."""

import json
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, cast

from agents import ModelResponse, TResponseInputItem, Usage
from openai.types.responses import Response

from .._parts import readable_parts
from ..types import Entry, Part, Reply

RAW = "openai_agents"
"""The key in a reply's `raw` that has the model's own items."""


def response_of(reply: Reply | Entry, usage: Usage | None = None, start: str = "") -> ModelResponse:
    """Restores a reply, with the call ids that the log has, and with `start` ahead of its text."""
    items = _raw_items(reply)
    if items is None:
        items = _calls(reply)
    if start:
        items = deepcopy(items)
        parts = (part for item in items if item["type"] == "message" for part in item["content"])
        if first := next((part for part in parts if part["type"] in ("output_text", "refusal")), None):
            if first["type"] == "output_text":
                first["text"] = start + first["text"]
        else:
            content = [{"type": "output_text", "text": start, "annotations": []}]
            items.append({"type": "message", "id": "", "role": "assistant", "status": "completed", "content": content})
    # Hosts leave out fields that the types require, so this builds the items without validation, as their client does.
    return ModelResponse(Response.construct(output=items).output, usage or Usage(), None)


def input_of(history: Sequence[Entry]) -> list[TResponseInputItem]:
    items: list[Any] = []
    for entry in history:
        if entry["role"] == "tool":
            items.append({"type": "function_call_output", "call_id": entry["call"], "output": entry["text"]})
        elif entry["role"] != "assistant":
            items.append(
                {"role": "user", "content": [_content(part) for part in readable_parts(entry)] or entry["text"]}
            )
        elif not entry.get("cut") and _raw_items(entry) is not None:
            items += response_of(entry).to_input_items()
        else:
            items += [*([{"role": "assistant", "content": entry["text"]}] if entry["text"] else []), *_calls(entry)]
    return cast(list[TResponseInputItem], items)


def _raw_items(reply: Reply | Entry) -> list[dict[str, Any]] | None:
    raw, calls = reply.get("raw"), reply.get("calls") or []
    if not isinstance(raw, dict) or RAW not in raw or sum(map(is_call, raw[RAW])) != len(calls):
        return None
    ids = (call["id"] for call in calls)
    return [{**item, "call_id": next(ids)} if is_call(item) else item for item in raw[RAW]]


def is_call(item: dict[str, Any]) -> bool:
    return bool(item["type"] == "function_call")


def _calls(reply: Reply | Entry) -> list[dict[str, Any]]:
    return [
        {"type": "function_call", "call_id": c["id"], "name": c["tool"], "arguments": json.dumps(c.get("input") or {})}
        for c in reply.get("calls") or []
    ]


def _content(part: Part) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "input_text", "text": part.get("text", "")}
    url = f"data:{part['media_type']};base64,{part['data']}"
    if part["type"] == "image":
        return {"type": "input_image", "image_url": url, "detail": "auto"}
    return {"type": "input_file", "file_data": url, "filename": part["name"]}
