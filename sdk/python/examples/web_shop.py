"""A WSGI application whose requests are transactions: `gunicorn --workers 4 web_shop:app`."""

import hashlib
import time
from wsgiref.types import StartResponse, WSGIEnvironment

import flametap


def shop(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    flametap.set_name("GET /receipt")
    flametap.set_tag("tenant", "north")
    with flametap.span("SELECT orders"):
        time.sleep(0.02)
    receipt = hashlib.pbkdf2_hmac("sha256", b"order", b"shop", 100_000)
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [receipt.hex().encode()]


app = flametap.WSGIMiddleware(shop)
