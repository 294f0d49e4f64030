"""Transactions, and the spans nested in them."""

import itertools
import os
import random
import re
import struct
from asyncio import BaseEventLoop, _get_running_loop
from collections.abc import Mapping
from concurrent.futures import Future
from types import TracebackType
from typing import Any

from ._client import client, wait, wait_async
from ._context import follow_other_loop, running, still_open, switch
from ._marks import BEGIN, END, NAME, RUNS, SAMPLED, TAG, queue, text
from ._results import NoProfile, Profile, profile_in

TIMEOUT = 5.0

_TRACE_ID = re.compile(r"(?!0{32})[0-9a-fA-F]{32}")
_SPAN_ID = re.compile(r"(?!0{16})[0-9a-fA-F]{16}")
_IDS = struct.Struct("<Q16s8s")

_add = queue.add
_keys = itertools.count(1)

# Our own, so that the application's seed neither repeats ids nor is disturbed by them.
_random = random.Random()
_random_pid = os.getpid()


class Span:
    """A transaction, or a span in one. Leaving a `with` ends it, as failed if that is by an error.

    Any thread or task may use it. After its end only asking for its profile has an effect."""

    __slots__ = ("_key", "_ended", "_interrupted", "_root", "_trace_id", "_span_id", "_renamed")

    _ended: bool
    _interrupted: "Span | None"
    _root: "Span | None"
    _trace_id: bytes

    def __init__(self, parent: "Span | None", trace_id: bytes, span_id: str | None) -> None:
        """Use `begin` or `span`."""
        self._key = next(_keys)
        self._ended = self._renamed = False
        self._interrupted = None
        self._root = parent and (parent._root or parent)
        self._trace_id = trace_id
        if isinstance(span_id, str) and _SPAN_ID.fullmatch(span_id):
            self._span_id = bytes.fromhex(span_id)
        else:
            self._span_id = (_random.getrandbits(64) or 1).to_bytes(8)

    def _begin(self, name: str, parent_key: int, flags: int) -> "Span":
        self._interrupted = still_open(running.get())
        running.set(self)
        _add(BEGIN, flags, self._key,
             _IDS.pack(parent_key, self._trace_id, self._span_id) + text(name))
        loop = _get_running_loop()
        if loop is not None and not isinstance(loop, BaseEventLoop):
            follow_other_loop(loop)
        return self

    @property
    def trace_id(self) -> str | None:
        return self._trace_id.hex() or None

    @property
    def span_id(self) -> str:
        return self._span_id.hex()

    def set_name(self, name: str) -> None:
        if not self._ended:
            self._renamed = True
            _add(NAME, 0, self._key, text(name))

    def set_tag(self, key: str, value: object) -> None:
        """Tags belong to the transaction, whichever of its spans sets them."""
        if not self._ended:
            _add(TAG, 0, self._key, text(key) + b"\0" + text(value))

    def span(self, name: str, *, span_id: str | None = None) -> "Span":
        """Begins a span in this one, which the caller runs from now on."""
        if self._ended or (self._root and self._root._ended):
            return _inert(span_id)
        _connect()
        return Span(self, self._trace_id, span_id)._begin(name, self._key, RUNS)

    def end(self, status: str | int | None = None, *, failed: bool = False) -> None:
        """The status is by default `ok`, or `error` if it failed."""
        if self._ended:
            return
        self._ended = True
        self._interrupted = still_open(self._interrupted)
        _add(END, 1 if failed else 0, self._key,
             (b"error" if failed else b"ok") if status is None else text(status))
        now = running.get()
        if now is self or (now is not None and now._root is self):
            running.set(self._interrupted)
            if self._interrupted is not None:
                switch(self._interrupted)

    def profile(self, format: str = "folded", options: Mapping[str, object] | None = None, *,
                kind: str | None = None, timeout: float = TIMEOUT) -> Profile:
        """Waits for its profile, which is ready soon after its end, or raises NoProfile."""
        return profile_in(wait(self._export(format, options, kind), timeout))

    async def profile_async(self, format: str = "folded",
                            options: Mapping[str, object] | None = None, *,
                            kind: str | None = None, timeout: float = TIMEOUT) -> Profile:
        """As `profile`, without holding up the event loop."""
        return profile_in(await wait_async(self._export(format, options, kind), timeout))

    def _export(self, format: str, options: Mapping[str, object] | None,
                kind: str | None) -> Future[Any]:
        if not self._key:
            raise NoProfile("not_found", "the span began outside any open span")
        return client.linked().ask("export", {
            "query": {"span_id": self.span_id, **({"kind": kind} if kind else {})},
            "format": format,
            "options": {name: str(value).lower() if isinstance(value, bool) else str(value)
                        for name, value in (options or {}).items() if value is not None}})

    def __enter__(self) -> "Span":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        self.end(failed=isinstance(error, Exception))


def _connect() -> None:
    global _random_pid
    if (pid := os.getpid()) != client.pid:
        client.start()
    if pid != _random_pid:
        _random_pid = pid
        _random.seed()


def begin(name: str, *, trace_id: str | None = None, span_id: str | None = None,
          tags: Mapping[str, object] | None = None, sampled: bool = False) -> Span:
    """Begins a transaction, which the caller and the tasks that it starts run from now on.

    Ids are in hexadecimal. A span id that is missing or wrong is replaced by a random one."""
    _connect()
    trace = (bytes.fromhex(trace_id)
             if isinstance(trace_id, str) and _TRACE_ID.fullmatch(trace_id) else b"")
    transaction = Span(None, trace, span_id)._begin(name, 0, RUNS | SAMPLED if sampled else RUNS)
    if tags:
        for key, value in tags.items():
            transaction.set_tag(key, value)
    if sampled and (link := client.link) and link.welcome.get("on_demand"):
        link.wake()
    return transaction


def span(name: str, *, span_id: str | None = None) -> Span:
    """Begins a span in the current one. Outside a transaction it does nothing."""
    if parent := innermost():
        return parent.span(name, span_id=span_id)
    return _inert(span_id)


def _inert(span_id: str | None) -> Span:
    inert = Span(None, b"", span_id)
    inert._key, inert._ended = 0, True
    return inert


def innermost() -> Span | None:
    return still_open(running.get())


def current() -> Span | None:
    """The open transaction that the caller runs."""
    found = innermost()
    return found and (found._root or found)


def set_name(name: str) -> None:
    """Renames the current transaction, if there is one."""
    if transaction := current():
        transaction.set_name(name)


def set_tag(key: str, value: object) -> None:
    """Tags the current transaction, if there is one."""
    if transaction := current():
        transaction.set_tag(key, value)
