"""The same routes in Flask and in FastAPI, for real servers. WORKS is the path of libworks.so.

The frameworks are imported by name, because only the tests need them installed."""

import asyncio
import ctypes
import importlib
import os
from collections.abc import Iterator
from typing import Any

import flametap

library = ctypes.CDLL(os.environ["WORKS"])


def work(number: int, ms: float = 100) -> int:
    library[f"work_{number}"](ctypes.c_double(ms))
    return os.getpid()


def chunks() -> Iterator[bytes]:
    yield b"first "
    work(2)
    flametap.set_name("renamed")
    yield b"last"


def fail() -> None:
    raise RuntimeError("as asked")


def wsgi() -> Any:
    flask = importlib.import_module("flask")
    app = flask.Flask(__name__)
    app.config["PROPAGATE_EXCEPTIONS"] = True
    app.add_url_rule("/work/<int:number>", "work", lambda number: str(work(number)))
    app.add_url_rule("/stream", "stream", lambda: flask.Response(chunks()))
    app.add_url_rule("/file", "file", lambda: flask.send_file(__file__))
    app.add_url_rule("/fail", "fail", fail)
    app.wsgi_app = flametap.WSGIMiddleware(app.wsgi_app)
    flametap.start(service="served")
    return app


def asgi() -> Any:
    fastapi = importlib.import_module("fastapi")
    app = fastapi.FastAPI()

    def in_a_thread(number: int) -> int:
        return work(number)

    async def profiled() -> str:
        async with flametap.profile(options={"rate": 1000}, timeout=15) as block:
            await asyncio.sleep(0.001)
            work(3)
        return block.result().decode()

    app.add_api_route("/work/{number}", in_a_thread)
    app.add_api_route("/stream", lambda: fastapi.responses.StreamingResponse(chunks()))
    app.add_api_route("/file", lambda: fastapi.responses.FileResponse(__file__))
    app.add_api_route("/fail", fail)
    app.add_api_route("/profiled", profiled)
    flametap.start(service="served")
    return flametap.ASGIMiddleware(app)
