"""Translation between LangChain's messages and the entries of Steerway's log."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import groupby, takewhile
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic_core import to_jsonable_python

from .._call import Result
from .._parts import PDF, readable_parts
from .._policy import Policy, declare
from ..types import Entry, EntryInput, Part, Reply, ToolCall

TAG = "steerway"
"""The key in `response_metadata` that has a message's entry id and role."""


def merge(entries: Sequence[Entry], cache: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Returns the entries as messages. The cache adds only what the log cannot hold, such as a tool's artifact."""
    cached = {message.id: message for message in cache}
    messages: dict[str | None, AnyMessage] = {}
    for entry in _with_images_apart(entries):
        message: AnyMessage
        if entry["role"] == "assistant":
            message = assistant_message(entry["id"], entry)
        elif entry["role"] == "tool":
            result = Result(entry["status"], entry["text"])
            message = tool_message(entry["call"], entry["tool"], result, cached.get(result_id(entry["call"])))
        else:
            message = HumanMessage(_user_content(entry), id=entry.get("message") or entry["id"])
        if message.id in messages and entry["role"] != "tool":
            message.id = entry["id"]
        message.response_metadata = {**message.response_metadata, TAG: {"entry": entry["id"], "role": entry["role"]}}
        messages[message.id] = message
    return list(messages.values())


def _with_images_apart(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Moves results' images to notices after the step's last result, since many hosts take none in a tool's message."""
    for _, group in groupby(entries, lambda entry: entry["role"]):
        neighbours = list(group)
        yield from neighbours
        for entry in neighbours:
            images = [part for part in entry.get("parts") or [] if part["type"] == "image" and "data" in part]
            if entry["role"] == "tool" and images:
                text = f"[The images in the result of call {entry['call']}:]"
                parts: list[Part] = [{"type": "text", "text": text}, *images]
                yield {**entry, "id": f"images:{entry['id']}", "role": "notice", "text": text, "parts": parts}


def preface(cache: Sequence[AnyMessage], entries: Sequence[Entry]) -> list[AnyMessage]:
    """Returns the messages from before the session began, which the log does not have."""
    unsent = new_input(cache)
    end = len(cache)
    for i, message in enumerate(cache):
        summary = message.additional_kwargs.get("lc_source") == "summarization"
        if TAG in message.response_metadata or summary or (unsent and message is unsent[0]):
            end = i
            break
    if any(entry["turn"] == 0 for entry in entries):  # the session began by an import, which takes no system message
        return [message for message in cache[:end] if isinstance(message, SystemMessage)]
    # A caller with a history of its own passes copies of the log's messages. Only their words tell them apart.
    placed = {message_id(message) for message in cache[end:] if isinstance(message, HumanMessage)}
    said = users_texts([entry for entry in entries if entry.get("message") not in placed])
    for i in reversed(range(end)):
        for block in reversed(cache[i].content_blocks if isinstance(cache[i], HumanMessage) else []):
            if block["type"] == "text" and block["text"] in said:
                end, said = i, said[: len(said) - 1 - said[::-1].index(block["text"])]
    return list(cache[:end])


def opening_of(messages: Sequence[AnyMessage]) -> list[EntryInput]:
    """Returns the conversation that leads up to the new input, as a history to start a session with."""
    unsent = new_input(messages)
    entries: list[Any] = []
    for message in takewhile(lambda message: not unsent or message is not unsent[0], messages):
        if isinstance(message, ToolMessage):
            status = "failed" if message.status == "error" else "completed"
            text = result_text(message)
            entries.append({"role": "tool", "call": message.tool_call_id, "text": text, "status": status})
        elif isinstance(message, AIMessage) and (message.text.strip() or message.tool_calls):
            calls = [{"id": call["id"], "tool": call["name"], "input": call["args"]} for call in message.tool_calls]
            entries.append({"role": "assistant", "text": message.text, "calls": calls})
        elif isinstance(message, HumanMessage) and message.content:
            entries.append({"role": "user", "parts": parts_of([message])})
    return entries


def users_texts(entries: Sequence[Entry]) -> list[str]:
    return [
        part.get("text", "")
        for entry in entries
        if entry["role"] == "user"
        for part in entry.get("parts") or [{"type": "text", "text": entry["text"]}]
        if part["type"] == "text"
    ]


def new_input(messages: Sequence[AnyMessage]) -> list[HumanMessage]:
    """Returns the user's messages at the end that did not come from the log."""
    found: list[HumanMessage] = []
    for message in reversed(messages):
        if isinstance(message, HumanMessage) and TAG not in message.response_metadata:
            found.insert(0, message)
        elif not isinstance(message, SystemMessage):
            break
    return found


def message_id(message: HumanMessage) -> str:
    id = str(message.id)
    return id if re.fullmatch(r"\w[\w.:@-]{0,127}", id, re.ASCII) else hashlib.sha256(id.encode()).hexdigest()


def parts_of(messages: Sequence[HumanMessage]) -> list[Part]:
    parts: list[Part] = []
    for message in messages:
        for block in message.content_blocks:
            if block["type"] == "text":
                parts.append({"type": "text", "text": block["text"]})
            elif block["type"] == "image" and "base64" in block:
                parts.append({"type": "image", "media_type": block.get("mime_type", ""), "data": block["base64"]})
            elif block["type"] == "image":
                raise ValueError("Steerway cannot fetch an image by its URL or file id: pass the image as base64")
            elif block["type"] in ("file", "text-plain"):
                parts.append(_file_part(block))
            else:
                raise ValueError(f"Steerway takes text, images and files, not this {block['type']!r} block")
    return parts


def _file_part(block: Mapping[str, Any]) -> Part:
    if not (data := block.get("base64") or base64.b64encode(block.get("text", "").encode()).decode()):
        raise ValueError("Steerway cannot fetch a file by its URL or id, or take an empty one: pass it as base64")
    name = block.get("filename") or block.get("extras", {}).get("filename") or block.get("title") or ""
    return {"type": "file", "name": name, "media_type": block.get("mime_type") or "text/plain", "data": data}


def reply_of(messages: Sequence[BaseMessage], policies: Mapping[str, Policy]) -> Reply:
    """Translates what a model call returned: a reply, and the results of any calls for structured output."""
    message = next(message for message in messages if isinstance(message, AIMessage))
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    calls: list[ToolCall] = []
    for call in message.tool_calls:
        policy = Policy("read") if call["id"] in answered else policies.get(call["name"], Policy())
        calls.append(declare(policy, call["id"], call["name"], call["args"]))
    for bad in message.invalid_tool_calls:
        calls.append(
            ToolCall(id=bad["id"] or "", tool=bad["name"] or "unknown", input=bad["args"] or "?", effect="read")
        )
    # The framework never starts a call that has its result, so no other may wait behind one.
    calls.sort(key=lambda call: call["id"] in answered)

    fields = message.model_dump(include={"id", "name", "additional_kwargs", "response_metadata", "usage_metadata"})
    fields["additional_kwargs"].pop("tool_calls", None)
    fields["response_metadata"].pop("logprobs", None)
    if not isinstance(message.content, str):
        fields["content"] = message.content
    raw = {"langchain": fields, "calls": [call["id"] for call in calls]}
    reply: Reply = {
        "text": str(message.text),
        "reasoning": reasoning_of(message),
        "calls": calls,
        "raw": to_jsonable_python(raw, bytes_mode="base64", inf_nan_mode="null", fallback=str),
    }
    return reply


def reasoning_of(message: BaseMessage) -> str:
    return "".join(block.get("reasoning") or "" for block in message.content_blocks if block["type"] == "reasoning")


def assistant_message(id: str | None, reply: Reply | Entry) -> AIMessage:
    """Restores a reply, with the call ids that the log has."""
    raw = reply.get("raw")
    raw = raw if isinstance(raw, dict) and "langchain" in raw and not reply.get("cut") else {}
    calls = reply.get("calls") or []
    fields = {"content": reply.get("text", ""), **raw.get("langchain", {})}
    if isinstance(fields["content"], list):
        renamed = {old: call["id"] for old, call in zip(raw["calls"], calls, strict=False)}
        fields["content"] = [_with_call_ids(block, renamed) for block in fields["content"]]
    fields["id"] = fields.get("id") or id
    # A copy, so that middleware which edits the arguments in place cannot change what they are checked against.
    return AIMessage(
        **fields, tool_calls=[{"id": c["id"], "name": c["tool"], "args": deepcopy(c.get("input") or {})} for c in calls]
    )


def result_id(call: str) -> str:
    return f"result:{call}"


def result_text(message: ToolMessage) -> str:
    """Returns a result as the log has it. `message.text` would run its blocks together, and drop all but text."""
    if isinstance(message.content, str):
        return message.content
    if all(isinstance(block, str) for block in message.content):  # a tool's plain list, as a ToolNode writes it
        return json.dumps(message.content, ensure_ascii=False)
    return "\n".join(map(_block_text, message.content))


def _block_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    if block.get("type") == "text" and isinstance(text := block.get("text"), str):
        return text
    if block.get("type") in ("image", "image_url") or _has_bytes(block):
        return f"[{block.get('type')} left out]"
    return json.dumps(to_jsonable_python(block, bytes_mode="base64", fallback=str), ensure_ascii=False)


def _has_bytes(block: dict[str, Any]) -> bool:
    """Knows the shapes of LangChain 1 and 0.3, Anthropic and OpenAI."""
    match block:
        case {"base64": _} | {"source_type": "base64"} | {"source": {"type": "base64"}} | {"file": {"file_data": _}}:
            return True
    return False


def tool_message(call: str, tool: str, result: Result, original: BaseMessage | None = None) -> ToolMessage:
    message = ToolMessage(result.output, tool_call_id=call, name=tool, id=result_id(call))
    message.status = "success" if result.status in ("completed", "running", "deferred") else "error"
    if isinstance(original, ToolMessage):
        message.artifact = original.artifact
        if result_text(original) == result.output:
            message.content = original.content
    return message


def _user_content(entry: Entry) -> str | list[str | dict[str, Any]]:
    return [_block_of(part) for part in readable_parts(entry)] or entry["text"]


def _block_of(part: Part) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "text", "text": part.get("text", "")}
    if part["type"] == "image":
        return {"type": "image", "base64": part["data"], "mime_type": part["media_type"]}
    return {"type": "file", "base64": part["data"], "mime_type": PDF, "extras": {"filename": part["name"]}}


def _with_call_ids(block: Any, renamed: Mapping[str, str]) -> Any:
    if not isinstance(block, dict):
        return block
    return {**block, **{key: renamed[block[key]] for key in ("id", "call_id") if block.get(key) in renamed}}
