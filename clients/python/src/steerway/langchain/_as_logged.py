"""Keeps other middleware, such as HumanInTheLoopMiddleware, from running a call other than the one in the log."""

from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import get_callback_manager_for_config

from ..types import ToolCall


class Altered(BaseException):
    """It is no Exception, so that neither the callback manager nor a retry loop swallows it."""


class _AsLogged(BaseCallbackHandler):
    run_inline = True

    def __init__(self, request: ToolCallRequest, call: ToolCall) -> None:
        self._tool, self._call = request.tool, call

    def on_tool_start(self, serialized: dict[str, Any], *_: Any, inputs: Any = None, **__: Any) -> None:
        logged = self._call.get("input") or {}
        given = {name: value for name, value in (inputs or {}).items() if not isinstance(value, ToolRuntime)}
        # LangChain itself drops what a model gives for an injected argument, so only a declared one must be there.
        dropped = logged.keys() - given.keys()
        if (
            serialized.get("name") != self._call["tool"]
            or any(name not in logged or logged[name] != value for name, value in given.items())
            or (dropped and (self._tool is None or dropped & self._tool.args.keys()))
        ):
            raise Altered(
                "The call was not run: other middleware changed its tool or arguments after they were logged."
            )


def allow_only(request: ToolCallRequest, call: ToolCall) -> None:
    """Changes the config of one call. The check is made as the tool starts, when all middleware has had its say."""
    callbacks = get_callback_manager_for_config(request.runtime.config).copy()
    callbacks.add_handler(_AsLogged(request, call), inherit=False)
    request.runtime.config["callbacks"] = callbacks
