"""A chat model that plays a script."""

import asyncio
import json
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from support import Hold


def call(name, id=None, **args):
    return {"name": name, "id": id or name, "args": json.dumps(args)}


class Scripted(BaseChatModel):
    """Each reply is a list of texts, calls, chunks, holds and exceptions."""

    replies: Any
    requests: Any
    ended: Any

    def __init__(self, *replies):
        super().__init__(replies=list(replies), requests=[], ended=Hold())

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, *_, **__):
        raise AssertionError("the model was not asked to stream")

    def _stream(self, messages, *_, **__):
        try:
            for piece in self._play(messages):
                if isinstance(piece, Hold):
                    piece()
                else:
                    yield piece
        finally:
            self.ended.arrive()

    async def _astream(self, messages, *_, **__):
        try:
            for piece in self._play(messages):
                if isinstance(piece, Hold):
                    piece.arrive()
                    while not piece.released:  # noqa: ASYNC110 (another thread releases it)
                        await asyncio.sleep(0.005)
                else:
                    yield piece
        finally:
            self.ended.arrive()

    def _play(self, messages):
        self.requests.append(messages)
        for index, piece in enumerate(self.replies.pop(0)):
            if isinstance(piece, Exception):
                raise piece
            if isinstance(piece, str):
                piece = AIMessageChunk(piece)
            elif isinstance(piece, dict):
                piece = AIMessageChunk("", tool_call_chunks=[{**piece, "index": index}])
            yield piece if isinstance(piece, Hold) else ChatGenerationChunk(message=piece)


def lines(messages):
    """The conversation without Steerway's notices, whose wording is the server's."""
    return [
        f"{message.type}: {message.text.split(']')[0] + ']' if message.text.startswith('[') else message.text}".strip()
        + "".join(f" {call['name']}()" for call in getattr(message, "tool_calls", []))
        for message in messages
        if message.response_metadata.get("steerway", {}).get("role") != "notice"
    ]
