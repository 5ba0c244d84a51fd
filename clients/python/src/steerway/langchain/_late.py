"""Keeps a tool from beginning over an unread steer when something has held it back since the gate let it start.

Middleware further in can wait or retry, and a blocking tool can wait for a free thread.
"""

import time
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from .._call import NotStarted, Runner
from .._threads import block

_FRESH_FOR = 0.25  # seconds for which the gate's verdict is trusted without another look


class Overtaken(BaseException):
    """A steer came between two attempts. It is no Exception, so that a retry loop lets it pass."""


class _Late(BaseCallbackHandler):
    run_inline = True

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._stale_at = time.monotonic() + _FRESH_FOR
        self._attempted = False

    def on_tool_start(self, *_: Any, **__: Any) -> None:
        if (self._attempted or time.monotonic() >= self._stale_at) and block(self._runner.is_overtaken()):
            raise Overtaken if self._attempted else NotStarted
        self._attempted = True


def refuse_if_late(config: RunnableConfig, runner: Runner) -> None:
    """Changes the config of one call, which has just passed the gate."""
    callbacks = get_callback_manager_for_config(config).copy()
    callbacks.add_handler(_Late(runner), inherit=False)
    config["callbacks"] = callbacks
