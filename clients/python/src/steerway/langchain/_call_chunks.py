"""Passes the calls that a model streams to its step, so that watchers see them and a steer can cut the reply."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from langchain.agents.structured_output import AutoStrategy, ToolStrategy
from langchain_core.messages import ToolCallChunk

from .._policy import Policy, declare
from .._step import AsyncStep


@dataclass
class _Call:
    index: int
    id: str | None
    tool: str
    pieces: list[str] = field(default_factory=list)


class CallChunks:
    def __init__(self, step: AsyncStep, policies: Mapping[str, Policy], response_format: object) -> None:
        self._step, self._policies = step, policies
        if isinstance(response_format, AutoStrategy):
            response_format = ToolStrategy(response_format.schema)
        # A call for structured output is the model's answer, which no plain steer cuts.
        specs = response_format.schema_specs if isinstance(response_format, ToolStrategy) else []
        self._answers = {spec.name for spec in specs}
        self._calls: list[_Call] = []
        self._by_providers_index: dict[int | None, _Call] = {}
        self._restarted = False

    def restart(self) -> None:
        """Notes a model request. If other middleware makes a second, no call that the first streamed may be kept."""
        if self._calls:
            self._restarted = True
            self._step._streamed_calls.whole.clear()
        self._by_providers_index.clear()

    def add(self, chunk: ToolCallChunk) -> None:
        call = self._by_providers_index.get(chunk["index"])
        # Some providers give every call the same index, or none.
        if chunk["name"] and (call is None or chunk["index"] is None or (chunk["id"] and chunk["id"] != call.id)):
            if chunk["name"] in self._answers:
                self._by_providers_index.pop(chunk["index"], None)
                return
            if self._calls and not self._restarted:
                self._keep_if_whole(self._calls[-1])
            call = self._by_providers_index[chunk["index"]] = _Call(len(self._calls), chunk["id"], chunk["name"])
            self._calls.append(call)
        if call:
            call.pieces.append(chunk["args"] or "")
            self._step.emit_input(call.index, call.tool, call.pieces[-1], effect=self._policy(call).effect)

    def _keep_if_whole(self, call: _Call) -> None:
        with suppress(ValueError):  # its input is unfinished
            if isinstance(arguments := json.loads("".join(call.pieces), strict=False), dict):
                self._step.emit_call(call.index, declare(self._policy(call), call.id, call.tool, arguments))

    def _policy(self, call: _Call) -> Policy:
        return self._policies.get(call.tool, Policy())
