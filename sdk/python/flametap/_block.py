"""Profiling a block of code."""

from collections.abc import Mapping
from types import TracebackType

from ._client import client, wait, wait_async
from ._results import NoProfile, Profile
from ._spans import TIMEOUT, Span, begin, innermost


class Block:
    """For `with` or `async with`, neither of which raises anything of its own.

    It waits for a bridge before the block, so that all of it is sampled, and for the profile after
    it, each for at most the timeout."""

    def __init__(self, name: str, format: str, options: Mapping[str, object] | None,
                 kind: str | None, timeout: float) -> None:
        """Use `profile`."""
        self._name, self._format, self._options = name, format, options
        self._kind, self._timeout = kind, timeout
        self._span: Span | None = None
        self._outcome: Profile | NoProfile = NoProfile("invalid", "the block has not ended")

    def result(self) -> Profile:
        """Raises NoProfile if there is none."""
        if isinstance(self._outcome, NoProfile):
            raise self._outcome
        return self._outcome

    def _begin(self) -> None:
        # As a span, it takes no samples away from the transaction around it.
        parent = innermost()
        self._span = parent.span(self._name) if parent else begin(self._name, sampled=True)

    def _end(self, error: BaseException | None) -> Span | None:
        """Gives the span to ask about. An interrupt or a cancellation is not kept waiting."""
        span, self._span = self._span, None
        if span:
            span.end(failed=isinstance(error, Exception))
        return span if error is None or isinstance(error, Exception) else None

    def __enter__(self) -> "Block":
        try:
            wait(client.linked().welcomed(), self._timeout)
            self._begin()
        except NoProfile as reason:
            self._outcome = reason
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        if span := self._end(error):
            try:
                self._outcome = span.profile(self._format, self._options, kind=self._kind,
                                             timeout=self._timeout)
            except NoProfile as reason:
                self._outcome = reason

    async def __aenter__(self) -> "Block":
        try:
            await wait_async(client.linked().welcomed(), self._timeout)
            self._begin()
        except NoProfile as reason:
            self._outcome = reason
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None,
                        traceback: TracebackType | None) -> None:
        if span := self._end(error):
            try:
                self._outcome = await span.profile_async(self._format, self._options,
                                                         kind=self._kind, timeout=self._timeout)
            except NoProfile as reason:
                self._outcome = reason


def profile(format: str = "folded", options: Mapping[str, object] | None = None, *,
            name: str = "block", kind: str | None = None, timeout: float = TIMEOUT) -> Block:
    """Profiles the body of a `with` or an `async with`. Afterwards, call `result` on it."""
    return Block(name, format, options, kind, timeout)
