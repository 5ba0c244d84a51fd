"""Crossings between threads and event loops. Context variables travel with the work.

The logic of this package is asynchronous. Blocking callers run it on one background loop, where heartbeats go on
whatever the caller's thread is doing.
"""

import asyncio
import concurrent.futures
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
Coro = Coroutine[Any, Any, T]

_CLEANUP = 5.0
_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process, since a fork has none of its parent's threads


def background() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="steerway", daemon=True).start()
        return _loops[os.getpid()]


def block(work: Coro[T]) -> T:
    """Runs work on the background loop. Ctrl-C cancels it, and gives it a moment to return its leases."""
    future, cancel = _spawn(background(), work)
    try:
        return future.result()
    finally:
        if not future.done():
            cancel()
            concurrent.futures.wait([future], _CLEANUP)


def briefly(work: Coro[None]) -> None:
    """Is `block` for cleaning up where an event loop may be held up: after a moment, the work goes on alone."""
    future, _ = _spawn(background(), work)
    if concurrent.futures.wait([future], _CLEANUP).done:
        future.result()


async def in_background(work: Coro[T]) -> T:
    """Is `block` for a caller that has an event loop of its own."""
    future, cancel = _spawn(background(), work)
    waiter = _awaitable(future)
    try:
        return await asyncio.shield(waiter)
    finally:
        if not future.done():
            cancel()
            await asyncio.wait([waiter], timeout=_CLEANUP)


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coro[T]) -> T:
    """Runs work on another loop. If it ends well in spite of a cancellation, its result stands."""
    future, cancel = _spawn(loop, work)
    waiter = _awaitable(future)
    try:
        return await asyncio.shield(waiter)
    except asyncio.CancelledError:
        if not loop.is_closed():
            cancel()
        return await waiter


async def in_thread(work: Callable[..., T], *args: Any) -> T:
    """Runs work on a thread of its own, which a cancellation abandons. A pool would fill up with such threads."""
    future = _running()

    def run() -> None:
        try:
            future.set_result(work(*args))
        except StopIteration as error:  # which a future cannot carry
            future.set_exception(RuntimeError(repr(error)))
        except (SystemExit, KeyboardInterrupt) as error:  # which would end the loop that awaits it
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    result: T = await _awaitable(future)
    return result


def _spawn(loop: asyncio.AbstractEventLoop, work: Coro[T]) -> tuple[concurrent.futures.Future[T], Callable[[], object]]:
    # Unlike run_coroutine_threadsafe's, this future ends only once the task has.
    future = _running()
    tasks: list[asyncio.Task[T]] = []

    def end(task: asyncio.Task[T]) -> None:
        try:
            future.set_result(task.result())
        except BaseException as error:
            future.set_exception(error)

    def begin() -> None:
        tasks.append(loop.create_task(work))
        tasks[0].add_done_callback(end)

    loop.call_soon_threadsafe(begin)
    return future, lambda: loop.call_soon_threadsafe(lambda: tasks[0].cancel())


def _running() -> concurrent.futures.Future[Any]:
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()
    return future


def _awaitable(future: concurrent.futures.Future[T]) -> asyncio.Future[T]:
    return may_abandon(asyncio.wrap_future(future))


def may_abandon(future: asyncio.Future[T]) -> asyncio.Future[T]:
    """Keeps asyncio from logging the error of work whose result nobody wants any more."""
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future
