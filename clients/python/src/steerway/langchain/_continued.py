"""Gives LangChain the whole of an answer that broke off and was continued, while the log gets each piece once."""

from collections.abc import Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from .._broken import completes_json, is_new_json, start_of
from .._step import AsyncStep


class Continued(BaseCallbackHandler):
    """A `ProviderStrategy` parses a reply before any middleware gets it, so JSON is joined as the model returns it."""

    run_inline = True

    def __init__(self, step: AsyncStep, turn: int, *, is_typed: bool) -> None:
        self._step, self._turn, self._is_typed = step, turn, is_typed
        self._added = ""

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generations in response.generations if self._is_typed else ():
            for generation in generations:
                message = getattr(generation, "message", None)
                if isinstance(message, AIMessage) and not message.tool_calls:
                    start = self._start(message)
                    if completes_json(start, str(message.text)):
                        self._added = start
                        put_ahead(start, message)

    def as_written(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Returns what a model call returned, without the text that `on_llm_end` added."""
        return [_without(self._added, m) if self._added and isinstance(m, AIMessage) else m for m in messages]

    def join(self, answer: AIMessage) -> None:
        start = self._start(answer)
        if not is_new_json(start, str(answer.text)):
            put_ahead(start, answer)

    def _start(self, message: AIMessage) -> str:
        return start_of(str(message.text), self._step.history, self._turn, self._step.number)


def put_ahead(start: str, message: AIMessage) -> None:
    if start and isinstance(message.content, str):
        message.content = start + message.content
    elif start:
        message.content = [{"type": "text", "text": start}, *message.content]


def _without(start: str, message: AIMessage) -> AIMessage:
    if isinstance(message.content, str):
        return message.model_copy(update={"content": message.content.removeprefix(start)})
    if message.content[:1] == [{"type": "text", "text": start}]:
        return message.model_copy(update={"content": message.content[1:]})
    return message
