"""Passes a model's tokens to a step, and ends its stream when the step is cut."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables.config import get_callback_manager_for_config, var_child_runnable_config
from langgraph.config import get_config

from .._step import AsyncStep
from ._call_chunks import CallChunks
from ._messages import finish_reasons, reasoning_of

T = TypeVar("T")


class Tokens(BaseCallbackHandler):
    run_inline = True

    def __init__(self, step: AsyncStep, call_chunks: CallChunks) -> None:
        self._step, self._call_chunks = step, call_chunks
        self._hidden: set[UUID] = set()
        self._calls: dict[UUID, list[AIMessageChunk]] = {}
        self.message_id: str | None = None

    def listen(self) -> None:
        """Joins the callbacks of the model calls that are made in this context."""
        config = get_config()
        callbacks = get_callback_manager_for_config(config).copy()
        callbacks.add_handler(self)
        var_child_runnable_config.set({**config, "callbacks": callbacks})

    def on_chat_model_start(self, *_: Any, run_id: UUID, **run: Any) -> None:
        self._step.emit("")  # keeps other middleware from retrying a request that was cut
        if "nostream" in (run.get("tags") or ()) or "lc_internal_call" in (run.get("metadata") or ()):
            self._hidden.add(run_id)
        else:
            self._call_chunks.restart()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        if not isinstance(chunk, ChatGenerationChunk):
            return
        if isinstance(chunk.message, AIMessageChunk) and chunk.message.tool_call_chunks:
            self._calls.setdefault(run_id, []).append(chunk.message)
        if run_id not in self._hidden:
            self.message_id = self.message_id or chunk.message.id
            self._step.emit(reasoning_of(chunk.message), "reasoning")
            self._step.emit(str(chunk.message.text))
            for piece in getattr(chunk.message, "tool_call_chunks", ()):
                self._call_chunks.add(piece)

    def cut_in_a_call(self, reply: AIMessage) -> bool:
        """LangChain closes unfinished JSON, so that `{"cents": 12` of `{"cents": 1250}` would pass for a call."""
        streamed = {
            call["id"]: call["args"] or ""
            for first, *rest in self._calls.values()
            for call in (first + rest).tool_call_chunks
        }
        # Some providers stream no input for a call that has none, which is whole only if the reply says that it ended.
        empty = "{}" if finish_reasons(reply.response_metadata) else ""
        try:
            for call in reply.tool_calls:
                json.loads(streamed.get(call["id"], "{}") or empty, strict=False)
        except ValueError:
            return True
        return False

    # A model streams under `invoke` only if some handler has these two methods.
    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output
