"""Which span the current code belongs to, and telling the bridge when a thread changes to another.

The rule kept here: a thread runs the span that `running` holds in the context that it is in.
Python has no hook for a change of context, so the places where event loops make one are wrapped."""

import asyncio
import contextlib
import functools
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from threading import get_ident
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ._marks import SWITCH, queue

if TYPE_CHECKING:
    from ._spans import Span

P = ParamSpec("P")
T = TypeVar("T")

running: ContextVar["Span | None"] = ContextVar("flametap", default=None)

_add = queue.add
_following = False


def still_open(span: "Span | None") -> "Span | None":
    """A context may outlive its span, and then belongs to the one that was interrupted by it."""
    while span is not None and (span._ended or (span._root and span._root._ended)):
        span = span._interrupted
    return span


def switch(span: "Span | None") -> None:
    if span is not None and span._ended:
        span = still_open(span)
    _add(SWITCH, 0, 0 if span is None else span._key)


def swap(span: "Span | None") -> "Span | None":
    """Runs `span` from now on, and gives what ran before."""
    before = running.get()
    if span is not before:
        running.set(span)
        switch(span)
    return before


def bind(function: Callable[P, T]) -> Callable[P, T]:
    """Gives a function that works for the current span in whichever thread calls it."""
    span, home = running.get(), get_ident()

    @functools.wraps(function)
    def bound(*args: P.args, **kwargs: P.kwargs) -> T:
        before = running.get()
        # A pool's thread that was given a copy of the context has the span but does not run it.
        ran = None if before is span and get_ident() != home else before
        running.set(span)
        switch(span)
        try:
            return function(*args, **kwargs)
        finally:
            running.set(before)
            switch(ran)
    return bound


def follow_asyncio() -> None:
    """Every callback of asyncio's own loops, and so every step of a task, is run by a Handle."""
    global _following
    if _following:
        return
    _following = True
    run = asyncio.Handle._run

    def run_marked(handle: Any) -> None:
        outside = running.get()
        context = handle._context
        if (inside := context.get(running)) is not outside:
            switch(inside)
        try:
            run(handle)
        finally:
            if context.get(running) is not outside:
                switch(outside)

    setattr(asyncio.Handle, "_run", run_marked)
    setattr(asyncio.BaseEventLoop, "run_in_executor",
            _binding(asyncio.BaseEventLoop.run_in_executor))
    if loop := asyncio._get_running_loop():
        # The step that is under way is not wrapped, so a later one has to leave its span.
        loop.call_soon(_leave)


def follow_anyio() -> None:
    """Starlette and FastAPI run plain functions in AnyIO's threads."""
    to_thread: Any = sys.modules.get("anyio.to_thread")
    if to_thread is None or hasattr(to_thread, "_flametap_followed"):
        return
    run_sync = to_thread.run_sync

    @functools.wraps(run_sync)
    async def run_bound(func: Any, *args: object, **kwargs: object) -> object:
        return await run_sync(func if running.get() is None else bind(func), *args, **kwargs)

    to_thread._flametap_followed, to_thread.run_sync = True, run_bound


def follow_other_loop(loop: Any) -> None:
    """One such as uvloop has handles of its own, but tasks still go through its `call_soon`."""
    if not hasattr(loop, "_flametap_followed"):
        call_soon = loop.call_soon

        def call_soon_marked(callback: Any, *args: Any, context: Any = None) -> Any:
            return call_soon(_run_marked, callback, *args, context=context)

        with contextlib.suppress(AttributeError):
            loop._flametap_followed = True
            loop.call_soon = call_soon_marked
            loop.run_in_executor = functools.partial(_binding(type(loop).run_in_executor), loop)
    # Its timers and protocols are not wrapped, and this may be one of them.
    loop.call_soon(_leave)


def _run_marked(callback: Callable[..., object], *args: object) -> None:
    if (span := running.get()) is not None:
        switch(span)
    try:
        callback(*args)
    finally:
        if running.get() is not None:
            switch(None)


def _leave() -> None:
    switch(None)


def _binding(run_in_executor: Callable[..., T]) -> Callable[..., T]:
    @functools.wraps(run_in_executor)
    def run_bound(loop: object, executor: object, func: Any, *args: object) -> T:
        # Other executors may pickle the function.
        if running.get() is not None and (executor is None or type(executor) is ThreadPoolExecutor):
            func = bind(func)
        return run_in_executor(loop, executor, func, *args)
    return run_bound
