"""What asking for a profile gives."""

import base64
from typing import Any


class NoProfile(Exception):
    """Why there is none. `code` is the bridge's, `unavailable` or `timeout`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Profile(bytes):
    """A file in the format that was asked for. `notes` tell of estimates, losses and gaps."""

    content_type: str
    notes: list[str]


def profile_in(reply: Any) -> Profile:
    try:
        if error := reply.get("error"):
            raise NoProfile(str(error["code"]), str(error["message"]))
        file = reply["file"]
        profile = Profile(base64.b64decode(file["data"], validate=True))
        profile.content_type = str(file.get("content_type", ""))
        profile.notes = list(file.get("notes", ()))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise NoProfile("failed", "the bridge's reply holds no profile") from None
    return profile
