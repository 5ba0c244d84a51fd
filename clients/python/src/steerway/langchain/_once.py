"""Keeps middleware further in, such as ToolRetryMiddleware, from running a tool twice under one start."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config


class Repeated(BaseException):
    """Carries what the first run returned or raised. It is no Exception, so that a retry loop lets it pass."""

    def __init__(self, first: Any) -> None:
        self.first = first


class _Once(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self._started = False
        self._first: Any = RuntimeError("other middleware tried to run the tool twice at once")

    def on_tool_start(self, *_: Any, **__: Any) -> None:
        if self._started:
            raise Repeated(self._first)
        self._started = True

    def on_tool_end(self, output: Any, **_: Any) -> None:
        self._first = output

    def on_tool_error(self, error: BaseException, **_: Any) -> None:
        self._first = error


def allow_one_run(config: RunnableConfig) -> None:
    """Changes the config of one call. Tools that the tool itself invokes are not counted."""
    callbacks = get_callback_manager_for_config(config).copy()
    callbacks.add_handler(_Once(), inherit=False)
    config["callbacks"] = callbacks
