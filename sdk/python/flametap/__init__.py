"""Marks transactions for the Flametap profiler, and fetches their profiles.

Nothing here waits or raises because of the bridge, except the calls that take a timeout."""

from ._block import Block, profile
from ._client import demand, demand_async, profiler_id, start, stop
from ._context import bind
from ._middleware import ASGIMiddleware, WSGIMiddleware
from ._results import NoProfile, Profile
from ._spans import Span, begin, current, set_name, set_tag, span
from ._version import VERSION as __version__

__all__ = ["ASGIMiddleware", "Block", "NoProfile", "Profile", "Span", "WSGIMiddleware",
           "__version__", "begin", "bind", "current", "demand", "demand_async", "profile",
           "profiler_id", "set_name", "set_tag", "span", "start", "stop"]
