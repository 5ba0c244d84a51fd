"""Passes a model's tokens to a step, and ends its stream when the step is cut."""

import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables.config import RunnableConfig, get_callback_manager_for_config, var_child_runnable_config
from langgraph.config import get_config

from .._step import AsyncStep, RetryError
from ..types import Usage
from ._call_chunks import CallChunks
from ._endings import finish_reason, is_cut_short
from ._messages import reasoning_of

T = TypeVar("T")

_ALWAYS_GIVE_A_REASON = ("anthropic", "bedrock_converse", "google_genai", "ollama", "openai")
"""The APIs whose streams end with a finish reason. LangChain ends a broken stream like a whole one, and fakes and some
integrations never give a reason, so only the API tells the two apart."""


@dataclass
class _Stream:
    """What the chunks of one model call have said about its end."""

    owes_reason: bool
    ids: set[str | None] = field(default_factory=set)
    reasons: list[str] = field(default_factory=list)


class Tokens(BaseCallbackHandler):
    run_inline = True

    def __init__(self, step: AsyncStep, call_chunks: CallChunks) -> None:
        self._step, self._call_chunks = step, call_chunks
        self._hidden: set[UUID] = set()
        self._calls: dict[UUID, list[AIMessageChunk]] = {}
        self._streams: dict[UUID, _Stream] = {}
        self._usage: UsageMetadata | None = None
        self._model = ""
        self.message_id: str | None = None

    def listen(self, *others: BaseCallbackHandler) -> None:
        """Joins the callbacks of the model calls that are made in this context."""
        var_child_runnable_config.set(self.config(*others))

    def config(self, *others: BaseCallbackHandler) -> RunnableConfig:
        """Returns the running node's config, with this and `others` among its callbacks."""
        config = get_config()
        callbacks = get_callback_manager_for_config(config).copy()
        for handler in (self, *others):
            callbacks.add_handler(handler)
        return {**config, "callbacks": callbacks}

    def on_chat_model_start(self, *_: Any, run_id: UUID, **run: Any) -> None:
        self._step.emit("")  # keeps other middleware from retrying a request that was cut
        metadata = run.get("metadata") or {}
        # Ollama's chunks do not name their provider until the last.
        self._streams[run_id] = _Stream(owes_reason=metadata.get("ls_provider") in _ALWAYS_GIVE_A_REASON)
        self._model = metadata.get("ls_model_name") or self._model
        if "nostream" in (run.get("tags") or ()) or "lc_internal_call" in metadata:
            self._hidden.add(run_id)
        else:
            self._call_chunks.restart()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **_: Any) -> None:
        if not isinstance(chunk, ChatGenerationChunk):
            return
        stream, metadata = self._streams[run_id], {**(chunk.generation_info or {}), **chunk.message.response_metadata}
        stream.ids.add(chunk.message.id)
        stream.owes_reason |= metadata.get("model_provider") in _ALWAYS_GIVE_A_REASON
        if reason := finish_reason(metadata):
            stream.reasons.append(reason)
        self._report(getattr(chunk.message, "usage_metadata", None), _model_name(chunk.message))
        if isinstance(chunk.message, AIMessageChunk) and chunk.message.tool_call_chunks:
            self._calls.setdefault(run_id, []).append(chunk.message)
        if run_id not in self._hidden:
            self.message_id = self.message_id or chunk.message.id
            self._step.emit(reasoning_of(chunk.message), "reasoning")
            self._step.emit(str(chunk.message.text))
            for piece in getattr(chunk.message, "tool_call_chunks", ()):
                self._call_chunks.add(piece)

    def check(self, reply: AIMessage, model: object) -> bool:
        """Reports a reply's usage, says whether it reached the token limit, and raises if it cannot be used."""
        # Other middleware may have asked more than once, or have made the reply itself.
        stream = next((s for s in reversed(self._streams.values()) if reply.id in s.ids), None)
        if not stream:
            self._report(reply.usage_metadata, _model_name(reply))
        # LangChain joins the reasons of several chunks into one word, such as "stopstop".
        reasons = stream.reasons if stream else [finish_reason(reply.response_metadata)]
        if any(block["type"] == "refusal" for block in reply.content_blocks):
            reasons = ["refusal"]
        if is_cut_short(reasons):
            return True
        requires_reason = getattr(model, "require_finish_signal", None) is not False
        if stream and stream.owes_reason and requires_reason and not any(reasons):
            raise RetryError(
                "the model's stream ended with no finish reason;"
                " if its host never sends one, give the model require_finish_signal=False"
            )
        if self._cut_in_a_call(reply, ended=any(reasons)):
            raise RetryError("the model's reply ended in the middle of a call")
        return False

    def _report(self, more: UsageMetadata | None, model: str = "") -> None:
        """Adds to the step's usage: LangChain's chunks each count only what is new."""
        self._model = model or self._model
        self._usage = add_usage(self._usage, more) if more else self._usage
        usage: Usage = {"input": 0, "output": 0, "cached": 0, "incomplete": True}
        if total := self._usage:
            cached = total.get("input_token_details", {}).get("cache_read") or 0
            usage = {"input": total["input_tokens"], "output": total["output_tokens"], "cached": cached}
        self._step.report_usage({**usage, "model": self._model})

    def _cut_in_a_call(self, reply: AIMessage, *, ended: bool) -> bool:
        """LangChain closes unfinished JSON, so that `{"cents": 12` of `{"cents": 1250}` would pass for a call."""
        streamed = {
            call["id"]: call["args"] or ""
            for first, *rest in self._calls.values()
            for call in (first + rest).tool_call_chunks
        }
        # Some providers stream no input for a call that has none, which is whole only if the reply says that it ended.
        empty = "{}" if ended else ""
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


def _model_name(message: BaseMessage) -> str:
    return str(message.response_metadata.get("model_name") or "")
