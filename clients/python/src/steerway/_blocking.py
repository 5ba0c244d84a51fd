"""The blocking API: each class runs its asynchronous twin on the background loop."""

import asyncio
import functools
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Iterator, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from typing_extensions import Self

from ._call import Call, Result
from ._client import AsyncClient
from ._session import AsyncSession
from ._step import AsyncStep
from ._threads import Coro, background, block, in_thread
from ._turn import AsyncLoop, AsyncTurn
from .types import Change, ChangeType, Checkpoint, Event, Frame, Reply, ToolCall, TurnInfo

P = ParamSpec("P")
T = TypeVar("T")


class _Twin(Generic[T]):
    def __init__(self, twin: T) -> None:
        self._twin = twin


def _blocking(method: Callable[Concatenate[Any, P], Coro[T]]) -> Callable[Concatenate[_Twin[Any], P], T]:
    @functools.wraps(method)
    def call(self: _Twin[Any], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block(method(self._twin, *args, **kwargs))

    return call


def _iterate(stream: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    async def advance() -> T | None:
        return await anext(stream, None)

    loop = background()
    try:
        while (item := block(advance())) is not None:
            yield item
    finally:
        # This may run in the garbage collector, on any thread, so it must not wait.
        asyncio.run_coroutine_threadsafe(stream.aclose(), loop)


class Step(_Twin[AsyncStep]):
    """Ask the model, then run the calls."""

    def __init__(self, twin: AsyncStep) -> None:
        super().__init__(twin)
        self.number, self.history, self.emit = twin.number, twin.history, twin.emit
        self.emit_input, self.emit_call = twin.emit_input, twin.emit_call
        self.report_usage = twin.report_usage

    @property
    def reply(self) -> Reply | None:
        """The model's reply, with the call ids to use. After an answer or a crash it is there from the start."""
        return self._twin.reply

    @property
    def calls(self) -> list[ToolCall]:
        """The calls of the reply, with the ids to use, which may differ from the model's."""
        return self._twin.calls

    def request(self, model: Callable[["Step"], Reply]) -> None:
        """Records the reply of `model(step)`, unless the step has one.

        When a stop or a steer cuts the request, this returns at once, and what was emitted becomes the reply. The
        request's thread ends at its next `emit`.
        """
        block(self._twin.request(lambda _: in_thread(model, self)))

    def run(self, tool: Callable[[Call], str], *, detachable: Collection[str] = ()) -> None:
        """Runs `tool(call)`, each on a thread, for the calls that the server lets start, and records the results.

        An exception is a failed result, and a stop sets `call.cancelled`. After an urgent steer the turn goes on
        beside the running calls of the tools named in `detachable`.
        """
        block(self._twin._run_all(lambda call: in_thread(tool, call), detachable, interruptible=False))

    def run_call(self, id: str, tool: Callable[[Call], str], *, detachable: bool = False) -> Result:
        """See `AsyncStep.run_call`. The tool runs on a thread of its own."""
        return block(self._twin._run_one(id, lambda call: in_thread(tool, call), detachable, interruptible=False))

    refuse = _blocking(AsyncStep.refuse)
    continue_turn = _blocking(AsyncStep.continue_turn)


class Turn(_Twin[AsyncTurn]):
    """Iterate over its steps. That ends when the turn does, when it parks, or when it passes to another worker."""

    def __init__(self, twin: AsyncTurn) -> None:
        super().__init__(twin)
        self.session, self.agent, self.number = twin.session, twin.agent, twin.number
        self.metadata, self.workspace = twin.metadata, twin.workspace

    @property
    def instructions(self) -> str:
        """Those of the server's agent, followed by the session's, for the system prompt. Any step can change them."""
        return self._twin.instructions

    @property
    def state(self) -> Any:
        """What was last saved with the turn, by this worker or an earlier one."""
        return self._twin.state

    save_state = _blocking(AsyncTurn.save_state)
    end = _blocking(AsyncTurn.end)

    def run_effect(self, call: ToolCall, tool: Callable[[Call], str]) -> Result:
        """See `AsyncTurn.run_effect`. The tool runs on a thread of its own."""
        return block(self._twin._run_effect(call, lambda call: in_thread(tool, call), interruptible=False))

    def __iter__(self) -> Iterator[Step]:
        while step := block(self._twin._next()):
            yield Step(step)


def _threaded(loop: Callable[[Turn], None]) -> AsyncLoop:
    return lambda turn: in_thread(loop, Turn(turn))


class Session(_Twin[AsyncSession]):
    """One conversation. A method that changes it returns once the change is on the server's disk."""

    @property
    def id(self) -> str:
        return self._twin.id

    info = _blocking(AsyncSession.info)
    configure = _blocking(AsyncSession.configure)
    delete = _blocking(AsyncSession.delete)
    send = _blocking(AsyncSession.send)
    steer = _blocking(AsyncSession.steer)
    followup = _blocking(AsyncSession.followup)
    inject = _blocking(AsyncSession.inject)
    aside = _blocking(AsyncSession.aside)
    notify = _blocking(AsyncSession.notify)
    complete = _blocking(AsyncSession.complete)
    receipt = _blocking(AsyncSession.receipt)
    wait = _blocking(AsyncSession.wait)
    edit = _blocking(AsyncSession.edit)
    cancel = _blocking(AsyncSession.cancel)
    redact = _blocking(AsyncSession.redact)
    interrupt = _blocking(AsyncSession.interrupt)
    rewind = _blocking(AsyncSession.rewind)
    fork = _blocking(AsyncSession.fork)
    pause = _blocking(AsyncSession.pause)
    resume = _blocking(AsyncSession.resume)
    retry = _blocking(AsyncSession.retry)
    compact = _blocking(AsyncSession.compact)
    answer = _blocking(AsyncSession.answer)
    dismiss = _blocking(AsyncSession.dismiss)
    clear_approval = _blocking(AsyncSession.clear_approval)
    clear_approvals = _blocking(AsyncSession.clear_approvals)
    cancel_call = _blocking(AsyncSession.cancel_call)
    turn = _blocking(AsyncSession.turn)
    diff = _blocking(AsyncSession.diff)
    transcript = _blocking(AsyncSession.transcript)
    image = _blocking(AsyncSession.image)
    saved_file = _blocking(AsyncSession.saved_file)

    def view(
        self, after: str | int | None = None, *, last: int | None = None, until: int | None = None
    ) -> Generator[Frame, None, None]:
        """See `AsyncSession.view`."""
        return _iterate(self._twin.view(after, last=last, until=until))

    def events(self, after: int = 0) -> Generator[Event, None, None]:
        """See `AsyncSession.events`."""
        return _iterate(self._twin.events(after))

    def run(self, loop: Callable[[Turn], None]) -> TurnInfo | None:
        """See `AsyncSession.run`. The loop runs on a thread of its own."""
        return block(self._twin.run(_threaded(loop)))


class Client(_Twin[AsyncClient]):
    """A connection to a Steerway server, which threads may share. See `AsyncClient` for the arguments."""

    def __init__(self, url: str | None = None, token: str | None = None, *, retry_for: float = 30) -> None:
        super().__init__(AsyncClient(url, token, retry_for=retry_for))

    sessions = _blocking(AsyncClient.sessions)
    questions = _blocking(AsyncClient.questions)
    agents = _blocking(AsyncClient.agents)
    create_token = _blocking(AsyncClient.create_token)
    revoke_tokens = _blocking(AsyncClient.revoke_tokens)
    grant = _blocking(AsyncClient.grant)
    close = _blocking(AsyncClient.close)

    def session(self, id: str) -> Session:
        """Returns a handle, without a request. The first message creates the session."""
        return Session(self._twin.session(id))

    def changes(
        self, after: str | None = None, *, prefix: str | None = None, types: ChangeType | Sequence[ChangeType] = ()
    ) -> Generator[Change | Checkpoint, None, None]:
        """See `AsyncClient.changes`."""
        return _iterate(self._twin.changes(after, prefix=prefix, types=types))

    def serve(
        self, loop: Callable[[Turn], None], *, agents: str | Sequence[str] = "external", concurrency: int = 8
    ) -> None:
        """Runs `loop(turn)`, each on a thread, for the turns of these agents, until Ctrl-C or `close`.

        It outlasts a server that is down. An exception in the loop fails that turn, and is logged.
        """
        block(self._twin.serve(_threaded(loop), agents=agents, concurrency=concurrency))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
