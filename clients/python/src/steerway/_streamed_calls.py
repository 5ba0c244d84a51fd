"""The calls of a reply that the model is still writing."""

from ._lease import Lease
from ._output import Output
from .types import Effect, Reply, ToolCall

_MAX_CALLS = 128  # the most that the server takes in one reply


class StreamedCalls:
    """Shows each call's input to watchers, and remembers the whole calls in case a steer cuts the reply."""

    def __init__(self, lease: Lease, step: int) -> None:
        self._lease, self._step = lease, step
        self._begun: dict[int, tuple[str, Output]] = {}
        self.whole: dict[int, ToolCall] = {}

    def __contains__(self, index: int) -> bool:
        return index in self._begun

    def write(self, index: int, tool: str, text: str, effect: Effect) -> None:
        if index >= _MAX_CALLS:
            return
        if index not in self._begun:
            self._begun[index] = tool, Output(self._lease, self._step, tool=tool, index=index, effect=effect)
            self._begun[index][1].announce()
        self._begun[index][1].write(text)

    async def close(self) -> Reply:
        """Sends what is left. Returns the whole calls ahead of the first unfinished one, and the others' tools."""
        begun, whole = dict(self._begun), dict(self.whole)  # the model's thread may still be adding to both
        for _, output in begun.values():
            await output.close()
        calls: list[ToolCall] = []
        while len(calls) in whole:
            calls.append(whole[len(calls)])
        return {"calls": calls, "begun": [begun[index][0] for index in sorted(begun) if index >= len(calls)]}
