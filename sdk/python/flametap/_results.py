"""What asking for a profile gives."""

import base64
from typing import Any


class NoProfile(Exception):
    """Why there is none. `code` is the bridge's, `unavailable` or `timeout`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    @property
    def not_profiled(self) -> bool:
        """Nothing went wrong: that kind was not being sampled, as in a rest of the schedule."""
        return self.code == "not_profiled"

    def __str__(self) -> str:
        return self.message


class Profile(bytes):
    """A file in the format that was asked for. `notes` tell of estimates, losses and gaps."""

    content_type: str
    notes: list[str]


def _raise_refusal(reply: Any) -> None:
    if error := reply.get("error"):
        raise NoProfile(str(error["code"]), str(error["message"]))


def check_granted(reply: Any) -> None:
    try:
        _raise_refusal(reply)
        reply["targets"][0]
    except (AttributeError, LookupError, TypeError):
        raise NoProfile("failed", "the bridge's reply names no target") from None


def profile_in(reply: Any) -> Profile:
    try:
        _raise_refusal(reply)
        file = reply["file"]
        profile = Profile(base64.b64decode(file["data"], validate=True))
        profile.content_type = str(file.get("content_type", ""))
        profile.notes = list(file.get("notes", ()))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise NoProfile("failed", "the bridge's reply holds no profile") from None
    return profile
