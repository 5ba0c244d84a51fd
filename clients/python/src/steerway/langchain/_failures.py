"""Hears of a graph that dies in another middleware's node, which LangGraph tells to callbacks alone.

A graph's callbacks are fixed before any hook runs, so this handler joins those of every run in the process. It ignores
all but the graphs that it was asked to watch.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphRecursionError

Listener = Callable[[Exception], None]


class _Failures(BaseCallbackHandler):
    run_inline = True  # the default executor may be full of blocking tools
    ignore_llm = ignore_chat_model = ignore_retry = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        # A hook knows only its node's run. The graph's is named when that ends.
        self.nodes: dict[UUID, Listener] = {}
        self._graphs: dict[UUID, Listener] = {}

    def on_chain_end(self, outputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any) -> None:
        self._graphs.pop(run_id, None)
        if (listener := self.nodes.pop(run_id, None)) and parent_run_id:
            self._graphs[parent_run_id] = listener

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.nodes.pop(run_id, None)
        listener = self._graphs.pop(run_id, None)
        if listener and isinstance(error, Exception) and not isinstance(error, GraphBubbleUp | GraphRecursionError):
            listener(error)


_failures = _Failures()
register_configure_hook(ContextVar("steerway_failures", default=_failures), inheritable=True)


def on_failure(listener: Listener) -> None:
    """Calls `listener` if the graph of the calling node raises, unless it was only cut short and can go on."""
    callbacks = get_config().get("callbacks")
    if isinstance(callbacks, BaseCallbackManager) and callbacks.parent_run_id:
        _failures.nodes[callbacks.parent_run_id] = listener
