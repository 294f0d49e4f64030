"""Makes each request of a WSGI or an ASGI application a transaction."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping, Sized
from typing import Any, TypeVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ._context import follow_anyio, swap
from ._spans import Span, begin

T = TypeVar("T")

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-([0-9a-f]{2})")
_METHODS = frozenset("CONNECT DELETE GET HEAD OPTIONS PATCH POST PUT QUERY TRACE".split())


class _Request:
    """Its name never holds what the client chose, which could be a secret or differ every time."""

    def __init__(self, method: str, traceparent: str) -> None:
        self._method = method if method in _METHODS else "HTTP"
        self.status: int | None = None
        match = _TRACEPARENT.match(traceparent)
        self.transaction = begin(self._method, trace_id=match[1] if match else None,
                                 tags={"http.method": self._method},
                                 sampled=bool(match and int(match[2], 16) & 1))

    def route(self, template: object) -> None:
        if isinstance(template, str):
            self.transaction.set_tag("http.route", template)
            if not self.transaction._renamed:
                self.transaction.set_name(f"{self._method} {template}")

    def end(self, error: BaseException | None = None) -> None:
        failed = isinstance(error, Exception)
        status = self.status or (500 if failed else None)
        self.transaction.end(status or "cancelled", failed=failed or (status or 0) >= 500)


class WSGIMiddleware:
    """A request lasts until the server has closed its response."""

    def __init__(self, app: WSGIApplication) -> None:
        self.app = app

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = _Request(environ.get("REQUEST_METHOD", ""), environ.get("HTTP_TRACEPARENT", ""))
        outside = request.transaction._interrupted

        def start_noted(status: str, *args: Any, **kwargs: Any) -> Any:
            request.status = int(status[:3]) if status[:3].isdecimal() else None
            rule = getattr(environ.get("werkzeug.request"), "url_rule", None)
            request.route(getattr(rule, "rule", None))
            return start_response(status, *args, **kwargs)

        try:
            body = self.app(environ, start_noted)
        except BaseException as error:
            request.end(error)
            raise
        # A server must see its own kind of file to send it with sendfile.
        file_wrapper = environ.get("wsgi.file_wrapper")
        if type(body) in (list, tuple, file_wrapper) or hasattr(body, "fileno"):
            request.end()
            return body
        return (_SizedBody if isinstance(body, Sized) else _Body)(body, request, swap(outside))


class _Body:
    """Runs the request only while the application has the thread, which a server may change."""

    def __init__(self, body: Any, request: _Request, inside: Span | None) -> None:
        self._body, self._request, self._inside = body, request, inside
        self._chunks: Iterator[bytes] | None = None

    def _run(self, step: Callable[[], T]) -> T:
        outside = swap(self._inside)
        try:
            return step()
        except StopIteration:
            raise
        except BaseException as error:
            self._request.end(error)
            raise
        finally:
            self._inside = swap(outside)

    def __iter__(self) -> "_Body":
        return self

    def __next__(self) -> bytes:
        return self._run(self._next_chunk)

    def _next_chunk(self) -> bytes:
        if self._chunks is None:
            self._chunks = iter(self._body)
        return next(self._chunks)

    def close(self) -> None:
        if hasattr(self._body, "close"):
            self._run(self._body.close)
        self._request.end()


class _SizedBody(_Body):
    def __len__(self) -> int:
        return len(self._body)


class ASGIMiddleware:
    """A request lasts until the application returns. WebSockets and lifespans only pass through."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app
        follow_anyio()

    async def __call__(self, scope: MutableMapping[str, Any], receive: Callable[[], Awaitable[Any]],
                       send: Callable[[Any], Awaitable[None]]) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        traceparent = next((value for name, value in scope.get("headers", ())
                            if name == b"traceparent"), b"")
        request = _Request(scope["method"], traceparent.decode("latin-1"))

        async def send_noted(message: Any) -> None:
            if message["type"] == "http.response.start":
                request.status = message["status"]
            await send(message)

        failure = None
        try:
            await self.app(scope, receive, send_noted)
        except BaseException as error:
            failure = error
            raise
        finally:
            request.route(getattr(scope.get("route"), "path", None))
            request.end(failure)
            del failure
